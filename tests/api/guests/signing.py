"""Requests to the CloudFormation API, signed as its clients sign them."""

import base64
import hashlib
import hmac
from datetime import UTC, datetime, timedelta
from urllib.parse import quote, urlencode, urlsplit

import requests


def _query(params):
    return urlencode(sorted(params.items()), quote_via=quote, safe="")


def ago(minutes, form="%Y-%m-%dT%H:%M:%SZ"):
    return (datetime.now(UTC) - timedelta(minutes=minutes)).strftime(form)


class Signer:
    def __init__(self, url, access, secret):
        self.url, self.access, self.secret = url, access, secret

    def signed_v2(self, verb, url, **params):
        parts = urlsplit(url)
        params |= {"AWSAccessKeyId": self.access, "SignatureVersion": "2", "SignatureMethod": "HmacSHA256"}
        text = "\n".join([verb, parts.netloc, parts.path, _query(params)])
        return params | {
            "Signature": base64.b64encode(hmac.digest(self.secret.encode(), text.encode(), "sha256")).decode()
        }

    def v2(self, verb="GET", url=None, data=None, **params):
        return requests.request(
            verb, url or self.url, params=self.signed_v2(verb, url or self.url, **params), data=data
        )

    def v4(self, minutes_ago=0, tamper=str, **params):
        """A POST of a form."""
        parts, date, body = urlsplit(self.url), ago(minutes_ago, "%Y%m%dT%H%M%SZ"), _query(params)
        scope, key = f"{date[:8]}/here/cloudformation/aws4_request", f"AWS4{self.secret}".encode()
        headers = f"host:{parts.netloc}\nx-amz-date:{date}\n"
        request = "\n".join(
            ["POST", parts.path, "", headers, "host;x-amz-date", hashlib.sha256(body.encode()).hexdigest()]
        )
        for step in scope.split("/"):
            key = hmac.digest(key, step.encode(), "sha256")
        text = "\n".join(["AWS4-HMAC-SHA256", date, scope, hashlib.sha256(request.encode()).hexdigest()])
        signature = hmac.digest(key, text.encode(), "sha256").hex()
        proof = (
            f"AWS4-HMAC-SHA256 Credential={self.access}/{scope}, SignedHeaders=host;x-amz-date, Signature={signature}"
        )
        sent = {"Authorization": proof, "X-Amz-Date": date, "Content-Type": "application/x-www-form-urlencoded"}
        return requests.post(self.url, data=tamper(body), headers=sent)

    def call(self, action, **params):
        reply = self.v4(Action=action, ContentType="JSON", **params)
        assert reply.status_code == 200, reply.text
        return reply.json()[f"{action}Response"][f"{action}Result"]

    def refusal(self, action, **params):
        reply = self.v2(Action=action, ContentType="JSON", **params)
        return reply.status_code, reply.json()["ErrorResponse"]["Error"]["Code"]


def of_user(api):
    """Signs with a new EC2 credential of a user."""
    path = f"/users/{api.sdk.current_user_id}/credentials/OS-EC2"
    credential = api.sdk.identity.post(path, json={"tenant_id": api.project}).json()["credential"]
    return Signer(f"{api.root}/cfn/v1", credential["access"], credential["secret"])
