"""Temporary copies of users' rows, none of which outlives the next run, even after `kill -9`.

A process notes what it leaves on disk in a *claim*, a locked file in the temporary folder. The
folder `TOKEN` belongs to the claim `TOKEN.claim`, and so does a draft in the folder that it names.
"""

import os
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

TOKEN = "minrisk-[0-9a-f]{16}"
"""The pattern of what `new_token` gives."""

_CLAIM = re.compile(rf"{TOKEN}\.claim")
_DRAFT = re.compile(rf"\..*\.{TOKEN}\.tmp", re.DOTALL)

# Permissions, before the user's umask is applied.
_PRIVATE_FILE = 0o600
_PRIVATE_FOLDER = 0o700
_USUAL_FILE = 0o666


def new_token() -> str:
    """Return a name that no other file has."""
    return f"minrisk-{os.urandom(8).hex()}"


def claimed(path: Path, mode: int) -> BinaryIO:
    """Create the file, which belongs to this process until the returned stream is closed."""
    while True:
        stream = open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
        if sys.platform != "win32":
            with suppress(OSError):  # on a file system without locks, nobody can take it over
                fcntl.flock(stream, fcntl.LOCK_EX)
        if path.exists():
            return stream
        stream.close()  # another run removed it in the moment before it was locked


def abandoned(folder: Path, pattern: re.Pattern[str]) -> Iterator[Path]:
    """Yield this user's files with such a name whose process is gone, each while it is locked."""
    try:
        names = list(filter(pattern.fullmatch, os.listdir(folder)))  # noqa: PTH208
    except OSError:
        return
    for path in map(folder.joinpath, names):
        with suppress(OSError):  # it is in use, or another run has just removed it
            if path.is_symlink() or not path.is_file():
                continue
            if sys.platform == "win32":
                path.replace(path)  # which Windows refuses while the file is open
                yield path
            elif path.stat().st_uid == os.geteuid():
                with path.open("rb") as stream:
                    fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    yield path


class ScratchFolder:
    """A private folder at `path`, which goes when it is closed, or else with this object."""

    def __init__(self) -> None:
        remove_leftovers()
        claim = _new_claim()
        self.path = claim.with_suffix("")
        stream = claimed(claim, _PRIVATE_FILE)
        self.close = weakref.finalize(self, _release, claim, stream, os.getpid())
        self.path.mkdir(_PRIVATE_FOLDER)


_shared = weakref.WeakValueDictionary[tuple[int, str], ScratchFolder]()


def shared_folder() -> ScratchFolder:
    """Return one folder to all who hold it at once, so that many copies need one open file."""
    key = os.getpid(), tempfile.gettempdir()
    folder = _shared.get(key)
    if folder is None or not folder.path.is_dir():
        folder = _shared[key] = ScratchFolder()
    return folder


@contextmanager
def draft_beside(target: Path, *, private: bool = False) -> Iterator[tuple[Path, BinaryIO]]:
    """Yield a new hidden file and its stream. It is removed, unless the block has renamed it."""
    remove_leftovers()
    _remove_drafts(target.parent)  # a restart may have emptied the temporary folder of claims
    draft = target.with_name(f".{target.name[:40]}.{new_token()}.tmp")
    with ExitStack() as stack:
        with suppress(OSError):  # an output needs no temporary folder
            claim = _new_claim()
            note = claimed(claim, _PRIVATE_FILE)
            stack.callback(_release, claim, note, os.getpid())
            note.write(os.fsencode(target.parent))
            note.flush()
        stack.callback(_remove_file, draft)
        yield draft, stack.enter_context(claimed(draft, _PRIVATE_FILE if private else _USUAL_FILE))


def remove_leftovers() -> None:
    """Remove the temporary files and the drafts of this user's runs that were killed."""
    with suppress(OSError):  # there may be no temporary folder
        for claim in abandoned(Path(tempfile.gettempdir()), _CLAIM):
            with suppress(OSError, ValueError):
                if folder_of_draft := claim.read_bytes():
                    _remove_drafts(Path(os.fsdecode(folder_of_draft)))
            shutil.rmtree(claim.with_suffix(""), ignore_errors=True)
            _remove_file(claim)


def _new_claim() -> Path:
    """Return the path for a new claim."""
    return Path(tempfile.gettempdir(), f"{new_token()}.claim")


def _release(claim: Path, stream: BinaryIO, owner: int) -> None:
    """Remove a claim and its folder, if this is the process `owner` that made them."""
    if os.getpid() != owner:  # a forked child must leave its parent's files
        return
    shutil.rmtree(claim.with_suffix(""), ignore_errors=True)
    with suppress(OSError):
        stream.close()
    _remove_file(claim)


def _remove_drafts(folder: Path) -> None:
    """Remove the folder's drafts whose process is gone."""
    for draft in abandoned(folder, _DRAFT):
        _remove_file(draft)


def _remove_file(path: Path) -> None:
    """Remove the file, unless it is gone already or cannot be removed."""
    with suppress(OSError):
        path.unlink()
