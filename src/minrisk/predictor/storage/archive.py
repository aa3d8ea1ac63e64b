"""The container of a model file: a ZIP of one JSON document and the raw arrays that it names."""

import io
import math
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec
import numpy as np

from minrisk.base.arrays import Floats
from minrisk.base.errors import MinriskError
from minrisk.predictor.storage.upgrades import VERSION, upgraded

T = TypeVar("T")

FORMAT = "minrisk-model"
_DOCUMENT = "model.json"
_ZIP_HEADER_BYTES = 30  # The first member's name follows after this many bytes.
_PICKLE_START = b"\x80"
_LONGEST_CAUSE = 200  # A library's error is cut to this many characters.
_NUMBER = np.dtype("<f8")
# Damage raises these. In older versions of msgspec, a DecodeError is not a ValueError.
_UNREADABLE = zipfile.BadZipFile, msgspec.DecodeError, OSError, EOFError, RuntimeError
_MISSHAPEN = ValueError, KeyError, TypeError, AttributeError  # An upgrade raises the last two.


class _Header(msgspec.Struct):
    """What is read of the document first, to see whether this release can open it."""

    format: str
    version: int


class _Envelope(_Header, forbid_unknown_fields=True):
    """The whole document."""

    content: Any


class _ArrayEntry(msgspec.Struct, forbid_unknown_fields=True):
    """How the document refers to an array."""

    file: str
    shape: tuple[int, ...]


def pack(content: object) -> bytes:
    """Return the archive of the content, in which each array is a member of its own."""
    arrays: dict[str, Floats] = {}

    def refer_to(array: Floats) -> _ArrayEntry:
        entry = _ArrayEntry(f"arrays/{len(arrays)}", array.shape)
        arrays[entry.file] = array
        return entry

    document = msgspec.json.encode(_Envelope(FORMAT, VERSION, content), enc_hook=refer_to)
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        # A bare ZipInfo has a fixed date, so equal models give equal bytes.
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), document)
        for name, array in arrays.items():
            archive.writestr(zipfile.ZipInfo(name), np.asarray(array, _NUMBER).tobytes())
    return stream.getvalue()


def is_archive(stream: BinaryIO) -> bool:
    """Return whether the stream starts as a model file does. The rest may be damaged."""
    start = stream.read(_ZIP_HEADER_BYTES + len(_DOCUMENT))
    return start.startswith(b"PK\x03\x04") and start.endswith(_DOCUMENT.encode())


def damaged(path: object, cause: object) -> MinriskError:
    """Return the error for a model file that cannot be used."""
    return MinriskError(
        f"The model file {path} is damaged ({str(cause)[:_LONGEST_CAUSE]}). Restore it from a "
        "copy, or train the model again."
    )


def unpack(stream: BinaryIO, schema: type[T], path: object) -> T:
    """Return the content, in today's format. Messages call the file `path`."""
    foreign = MinriskError(
        f"{path} is not a minrisk model file. Give a file that `minrisk train` or save() wrote."
    )
    if stream.read(1) == _PICKLE_START:
        foreign = MinriskError(
            f"{path} is not a minrisk model file, but looks like a pickle, which minrisk never "
            "opens. If it is your own, open it in Python with joblib.load."
        )
    stream.seek(0)
    looks_ours = is_archive(stream)
    size = stream.seek(0, io.SEEK_END)
    if not looks_ours and not zipfile.is_zipfile(stream):
        raise foreign
    try:
        with zipfile.ZipFile(stream) as archive:
            if not looks_ours and _DOCUMENT not in archive.namelist():
                raise foreign
            members = _Members(archive, size)
            document = members.take(_DOCUMENT)
            header = msgspec.json.decode(document, type=_Header)
            if header.format != FORMAT or header.version < 1:
                raise foreign
            if header.version > VERSION:
                raise MinriskError(
                    f"{path} has format version {header.version}, from a newer minrisk; this one "
                    f"reads up to version {VERSION}. Upgrade minrisk."
                )
            content = msgspec.json.decode(document, type=_Envelope).content
            content = upgraded(content, header.version)
            return msgspec.convert(content, schema, dec_hook=members.array)
    except MinriskError:
        raise
    except _UNREADABLE + _MISSHAPEN as error:
        raise damaged(path, error) from None


class _Members:
    """Hands out the members of an archive, in all no more bytes than the file has."""

    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        self.archive = archive
        self.allowance = size

    def take(self, name: str, size: int | None = None) -> bytes:
        """Return a member's bytes, after checking that they are as many as `size` says."""
        member = self.archive.getinfo(name)
        self.allowance -= member.file_size
        if member.compress_type != zipfile.ZIP_STORED:
            raise ValueError(f"{name} is compressed")
        if self.allowance < 0 or size not in (None, member.file_size):
            raise ValueError(f"{name} does not have the stated size")
        return self.archive.read(member)

    def array(self, _: type, reference: Any) -> Floats:
        """Return the array that the document refers to. This is msgspec's decoding hook."""
        entry = msgspec.convert(reference, _ArrayEntry)
        data = self.take(entry.file, math.prod(entry.shape) * _NUMBER.itemsize)
        array = np.frombuffer(data, _NUMBER).reshape(entry.shape).astype(np.float64)
        if not array.ndim or not np.isfinite(array).all():
            raise ValueError(f"{entry.file} is not an array of finite numbers")
        return array


def is_model_file(path: Path) -> bool:
    """Return whether the file starts as a model file does."""
    with suppress(OSError):
        if path.is_file():  # Reading a pipe would use it up.
            with path.open("rb") as stream:
                return is_archive(stream)
    return False
