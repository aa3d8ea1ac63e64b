"""The model that is being served, which follows its file."""

import asyncio
import logging
from itertools import groupby
from pathlib import Path
from typing import Any

from starlette.concurrency import run_in_threadpool

from minrisk.base.errors import MinriskError
from minrisk.predictor.records import RecordDecider
from minrisk.predictor.storage.model_file import load

log = logging.getLogger("minrisk.output.server")
_Waiting = tuple[RecordDecider, list[Any], "asyncio.Future[dict[str, Any]]"]


class CurrentModel:
    def __init__(self, path: Path) -> None:
        self._path, self._lock, self._waiting = path, asyncio.Lock(), list[_Waiting]()
        self._stamp = self._file_stamp()
        self._decider = self._load()
        self.fault: str | None = None
        """Why the file's latest content is not being served."""

    def _file_stamp(self) -> object:
        try:
            found = self._path.stat()
        except OSError:
            return None
        return found.st_ino, found.st_mtime_ns, found.st_ctime_ns, found.st_size

    def _load(self) -> RecordDecider:
        decider = RecordDecider(load(self._path))
        decider.predictor.model.terms()  # a model that cannot predict fails now
        return decider

    async def decider(self) -> RecordDecider:
        """A request waits while a replaced file is loaded, and a damaged one changes nothing."""
        if self._file_stamp() != self._stamp:
            async with self._lock:
                if (stamp := self._file_stamp()) != self._stamp:
                    try:
                        self._decider, self.fault = await run_in_threadpool(self._load), None
                        log.info("Serving the new %s.", self._path)
                    except MinriskError as error:
                        self.fault = (
                            "The model file cannot be used, so the last good one is served."
                        )
                        log.warning("%s %s", self.fault, error)
                    self._stamp = stamp
        return self._decider

    async def decide_plain(self, decider: RecordDecider, rows: list[Any]) -> dict[str, Any]:
        """Requests that arrive in one turn of the event loop cost hardly more than one."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._decide_waiting)
        result: asyncio.Future[dict[str, Any]] = loop.create_future()
        self._waiting.append((decider, rows, result))
        return await result

    def _decide_waiting(self) -> None:
        waiting, self._waiting = self._waiting, []
        for decider, group in groupby(waiting, lambda each: each[0]):
            _, requests, futures = zip(*group)
            open_futures = [(k, future) for k, future in enumerate(futures) if not future.done()]
            try:
                results = decider.decide_plain(requests)
                for k, future in open_futures:
                    future.set_result(results[k])
            except Exception as error:  # or they would wait for ever
                for _, future in open_futures:
                    future.set_exception(error)
