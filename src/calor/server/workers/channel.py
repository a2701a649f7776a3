"""Calls between the front and one worker, in both directions, over a socket that only those two hold."""

from __future__ import annotations

import asyncio
import itertools
import logging
import pickle
import socket
from contextlib import suppress
from typing import Any, Self

log = logging.getLogger("calor.workers")
_HEAD_BYTES = 8


class Closed(ConnectionError):
    """The process at the other end has ended."""


def _taken_apart(error: BaseException) -> tuple[type[Exception], tuple[object, ...], dict[str, object]]:
    """Pickling an exception itself would call its constructor with `args`, which most of calor's do not take."""
    if isinstance(error, Exception):
        with suppress(Exception):  # A message that the other end cannot read would end the channel.
            pickle.loads(pickle.dumps(parts := (type(error), error.args, vars(error))))
            return parts
    return RuntimeError, (type(error).__name__,), {}


def _put_together(kind: type[Exception], args: tuple[object, ...], fields: dict[str, object]) -> Exception:
    error = kind.__new__(kind)
    error.args = args
    vars(error).update(fields)
    return error


class Channel:
    """A call runs the async method of that name on the other end's `handlers`. Calls start in the order sent."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._ids = itertools.count()
        self._asked: dict[int, asyncio.Future[Any]] = {}
        self._running: dict[int, asyncio.Task[None]] = {}
        self._is_closed = False

    @classmethod
    async def over(cls, connected: socket.socket) -> Self:
        return cls(*await asyncio.open_unix_connection(sock=connected))

    async def call(self, name: str, *args: object) -> Any:
        """Return the method's result or raise its exception. Cancelling this cancels the method."""
        if self._is_closed:
            raise Closed
        self._send("call", id := next(self._ids), name, args)
        result = self._asked[id] = asyncio.get_running_loop().create_future()
        try:
            return await result
        except asyncio.CancelledError:
            self._send("cancel", id)
            raise
        finally:
            del self._asked[id]

    def tell(self, name: str, *args: object) -> None:
        """Start a method, without waiting for it."""
        self._send("tell", next(self._ids), name, args)

    async def serve(self, handlers: object) -> None:
        """Take the other end's calls and answers, until it ends."""
        try:
            with suppress(asyncio.IncompleteReadError, OSError):
                while True:
                    size = int.from_bytes(await self._reader.readexactly(_HEAD_BYTES))
                    self._take(handlers, *pickle.loads(await self._reader.readexactly(size)))
        finally:
            self._is_closed = True
            self._writer.close()
            await asyncio.sleep(0)  # Let the methods that it started last, such as a wake-up, have their effect.
            for task in self._running.values():
                task.cancel()
            for result in self._asked.values():
                if not result.done():
                    result.set_exception(Closed())

    def _take(self, handlers: object, kind: str, id: int, *rest: Any) -> None:
        if kind in ("call", "tell"):
            task = self._running[id] = asyncio.create_task(self._run(handlers, id, kind == "call", *rest))
            task.add_done_callback(lambda _: self._running.pop(id))
        elif kind == "cancel":
            if id in self._running:
                self._running[id].cancel()
        elif (result := self._asked.get(id)) and not result.done():
            result.set_result(*rest) if kind == "done" else result.set_exception(_put_together(*rest))

    async def _run(self, handlers: object, id: int, is_awaited: bool, name: str, args: tuple[object, ...]) -> None:
        try:
            result = await getattr(handlers, name)(*args)
            if is_awaited:
                self._send("done", id, result)
        except Exception as error:
            if is_awaited:
                self._send("failed", id, *_taken_apart(error))
            else:
                log.exception("A message between the server and a worker failed")
        except BaseException as error:  # The caller would wait for ever, unless it is what cancelled this.
            if is_awaited:
                self._send("failed", id, *_taken_apart(error))
            raise

    def _send(self, *message: object) -> None:
        if not (self._is_closed or self._writer.is_closing()):
            data = pickle.dumps(message)
            self._writer.writelines([len(data).to_bytes(_HEAD_BYTES), data])
