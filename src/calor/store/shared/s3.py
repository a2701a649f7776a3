"""Objects in an S3 bucket. botocore finds the credentials, the region and the endpoint as AWS's own tools do."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from botocore import exceptions
from botocore.config import Config
from botocore.session import Session

from calor.store.sealing import StoreError
from calor.store.shared.objects import REQUESTS_AT_ONCE, Found, Transient, age_in

T = TypeVar("T")
_NO_REPLY = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError)
_PASSING = ("ConditionalRequestConflict", "OperationAborted", "RequestTimeout", "SlowDown")
_SETTINGS = Config(
    # `Objects` repeats requests, since it knows which may be sent twice.
    retries={"mode": "standard", "total_max_attempts": 1},
    connect_timeout=15,
    max_pool_connections=REQUESTS_AT_ONCE,
    # Many servers other than AWS's refuse the checksums that botocore adds by default. Each object has its own.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)


class S3:
    def __init__(self, bucket: str, prefix: str, endpoint: str | None, region: str | None) -> None:
        self._bucket, self._prefix = bucket, prefix
        try:
            self._client = Session().create_client("s3", region, endpoint_url=endpoint, config=_SETTINGS)
        except (exceptions.BotoCoreError, ValueError) as error:
            raise StoreError(f"The settings for S3 cannot be used: {error}") from None
        self._threads = ThreadPoolExecutor(REQUESTS_AT_ONCE)

    async def _send(self, request: Callable[[], T], expected: Collection[str] = ()) -> T | None:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, request)
        except exceptions.ClientError as error:
            code, status = error.response["Error"].get("Code"), error.response["ResponseMetadata"]["HTTPStatusCode"]
            if code in expected:
                return None
            said = f"{error.response['Error'].get('Message')} ({code})"
            if status == 501:
                raise StoreError(f"it lacks the conditional writes that keep a second writer out: {said}") from None
            raise (Transient if status >= 500 or status == 429 or code in _PASSING else StoreError)(said) from None
        except exceptions.NoCredentialsError:
            raise StoreError("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE") from None
        except exceptions.BotoCoreError as error:
            is_passing = isinstance(error, _NO_REPLY) and not isinstance(error, exceptions.SSLError)
            raise (Transient if is_passing else StoreError)(error) from None

    def _at(self, name: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + name}

    async def prepare(self) -> None:
        """The bucket must exist: where it is, and who may read it, are for its owner to choose."""

    async def get(self, name: str) -> Found | None:
        def request() -> Found:
            reply = self._client.get_object(**self._at(name))
            return Found(reply["Body"].read(), age_in(reply["ResponseMetadata"]["HTTPHeaders"]))

        return await self._send(request, ["NoSuchKey"])

    async def put(self, name: str, body: bytes) -> None:
        await self._send(lambda: self._client.put_object(**self._at(name), Body=body))

    async def create(self, name: str, body: bytes) -> bool:
        reply = await self._send(
            lambda: self._client.put_object(**self._at(name), Body=body, IfNoneMatch="*"), ["PreconditionFailed"]
        )
        return reply is not None

    async def delete(self, name: str) -> None:
        await self._send(lambda: self._client.delete_object(**self._at(name)), ["NoSuchKey"])

    async def names(self, prefix: str) -> list[str]:
        def request() -> list[str]:
            paginator = self._client.get_paginator("list_objects_v2")
            pages = paginator.paginate(Bucket=self._bucket, Prefix=self._prefix + prefix)
            return [each["Key"].removeprefix(self._prefix) for page in pages for each in page.get("Contents", ())]

        return await self._send(request) or []

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._client.close()
