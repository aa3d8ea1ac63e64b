"""The model that is served, which is loaded again whenever its file is replaced."""

import asyncio
import hashlib
import logging
from pathlib import Path

from starlette.concurrency import run_in_threadpool

from minrisk.base.errors import MinriskError
from minrisk.predictor.predictor import Predictor

log = logging.getLogger(__name__)


class CurrentModel:
    """The predictor in a model file, or the last one that could be loaded from that file.

    Attributes:
        fault: Why the file's latest content is not being served, if it is not.
        version: A name for the content that is served, which changes when that is replaced.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = asyncio.Lock()
        self._stamp = self._file_stamp()
        self._predictor = self._load()
        self.fault: str | None = None
        self.version = _version_of(self._stamp)

    def _file_stamp(self) -> object:
        """Return a value that changes whenever the file is replaced or written to."""
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size

    def _load(self) -> Predictor:
        """Return the file's predictor. One that cannot predict fails now, and not in a request."""
        predictor = Predictor.load(self._path)
        _ = predictor.plain_records
        predictor.model.native("terms").terms()
        return predictor

    async def predictor(self) -> Predictor:
        """Return the predictor, after loading a replaced file. A damaged one changes nothing."""
        if self._file_stamp() != self._stamp:
            async with self._lock:
                await self._reload()
        return self._predictor

    async def _reload(self) -> None:
        """Load the file, unless another request has done so meanwhile."""
        stamp = self._file_stamp()
        if stamp == self._stamp:
            return
        try:
            self._predictor = await run_in_threadpool(self._load)
        except MinriskError as error:
            self.fault = "The model file cannot be used, so the last good one is served."
            log.warning("%s %s", self.fault, error)
        else:
            self.fault = None
            self.version = _version_of(stamp)
            log.info("Serving the new %s.", self._path)
        self._stamp = stamp


def _version_of(stamp: object) -> str:
    """Return a name for a file's stamp that tells nothing about the file."""
    return hashlib.sha256(repr(stamp).encode()).hexdigest()
