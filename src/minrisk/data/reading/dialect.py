"""How a file is written, which is guessed unless it is given, and what an open file offers."""

import codecs
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal, get_args

from minrisk.base.errors import MinriskError, listed, quote
from minrisk.base.messages import refusal
from minrisk.base.notices import Notify

if TYPE_CHECKING:
    import polars as pl

Format = Literal["csv", "workbook", "parquet", "jsonl", "arff"]
DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]
Ragged = Literal["stop", "fill", "skip"]

NO_SEPARATOR = "\0"
"""The separator of a file with one column."""

SEPARATORS = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "bar": "|",
    "space": " ",
    "none": NO_SEPARATOR,
}

PLAIN_EVIDENCE = 5
"""This many different cells that fit only another convention show that it is the table's."""

_CHOICES = {"format": Format, "decimal": DecimalMark, "date_order": DateOrder, "ragged": Ragged}
# The formats that an option is for, unless it is for all of them and for frames.
_ONLY_FOR = {
    "format": get_args(Format),
    "sheet": ("workbook",),
    "separator": ("csv",),
    "quote": ("csv",),
    "ragged": ("csv",),
    "skip": ("csv", "workbook"),
    "header": ("csv", "workbook"),
    "encoding": ("csv", "jsonl", "arff"),
}


@dataclass(frozen=True)
class Dialect:
    """How a file is written.

    None is a guess still to be made. `minrisk.read_table` describes the fields.
    """

    format: Format | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    quote: str | None = None
    skip: int | None = None
    header: bool | None = None
    ragged: Ragged | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    missing: tuple[str, ...] | None = None
    exact_text: bool = False
    keep_totals: bool = False

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            if value is not None and value not in get_args(choices):
                raise _wrong_option(name, value, f"one of {listed(get_args(choices))}")
        if self.header not in (None, True, False):
            wanted = "True or False, and the lines above it as skip"
            raise _wrong_option("header", self.header, wanted)
        if self.skip is not None and not (isinstance(self.skip, int) and 0 <= self.skip < 2**31):
            raise _wrong_option("skip", self.skip, "the number of lines above the table")
        self._resolve_character("separator", SEPARATORS | {"\\t": "\t"})
        self._resolve_character("quote", {"none": ""})
        if self.quote and self.quote == self.separator:
            raise _wrong_option("quote", self.quote, "another character than the separator")
        if self.encoding is not None:
            _check_encoding(self.encoding)

    def _resolve_character(self, option: str, named: Mapping[str, str]) -> None:
        """Replace a name such as "tab" by its character, and refuse what is neither."""
        given = getattr(self, option)
        if given is None:
            return
        character = named.get(given, given)
        if character not in named.values() and (len(str(character)) != 1 or character in "\r\n"):
            raise _wrong_option(option, given, f"one character, or {listed(named)}")
        object.__setattr__(self, option, character)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Dialect":
        """Return the dialect for keyword arguments as `minrisk.read_table` takes them."""
        if unknown := sorted(options.keys() - {each.name for each in fields(cls)}):
            raise TypeError(f"There is no argument {unknown[0]!r}.")
        missing = options.get("missing")
        if missing is not None:
            if isinstance(missing, str) or not isinstance(missing, Iterable):
                missing = [missing]
            options = {**options, "missing": tuple(map(str, missing))}
        return cls(**options)

    @property
    def doubts_points(self) -> bool:
        """Whether 1.234 may be a whole number, since semicolons usually go with a decimal comma."""
        return self.decimal is None and self.separator == ";"

    @property
    def has_locale(self) -> bool:
        """Whether one program wrote all rows by its user's settings. Records have no such tie."""
        return self.format in ("csv", "workbook")

    def given(self) -> list[str]:
        """Return the names of the options that are not left at their defaults."""
        return [each.name for each in fields(self) if getattr(self, each.name) is not each.default]

    def check_use(self, file_format: str, source: str) -> None:
        """Refuse an option that means nothing for the format."""
        for name in self.given():
            if name in _ONLY_FOR and file_format not in _ONLY_FOR[name]:
                raise refusal(
                    f"{{source}} is read as {file_format}, which has no {{--{name}}}. "
                    "Leave it out.",
                    source=source,
                )


def _check_encoding(encoding: str) -> None:
    """Refuse a name that is none of Python's encodings of text."""
    try:
        "a".encode(encoding)
        codecs.getincrementaldecoder(encoding)
    except (LookupError, ValueError, TypeError):
        wanted = "a name such as utf-8, cp1252 or shift_jis"
        raise _wrong_option("encoding", encoding, wanted) from None


def _wrong_option(name: str, value: object, wanted: str) -> MinriskError:
    """Return the error for an option with a value that it cannot have."""
    return MinriskError(f"The {name.replace('_', ' ')} is {quote(value)}. Give {wanted}.")


@dataclass(frozen=True)
class Expected:
    """What a command knows of a file before it is read.

    Attributes:
        names: Columns that it should have. A row with these in it is the header.
        header, separator, encoding: The training file's, for where this one is unclear. With no
            names, a true `header` says that there must be one.
    """

    names: Collection[str] = ()
    header: bool | None = None
    separator: str | None = None
    encoding: str | None = None


NumberColumns = Mapping[str, str]
"""The columns that may be read as plain numbers, and how each of them spells a gap."""

ChunkReader = Callable[[NumberColumns, Notify], "pl.DataFrame"]
"""A function that reads one chunk of a file's rows, in any process that sees the file."""


@dataclass(frozen=True, eq=False)
class TableFile:
    """An open file. Its cells are text, unless the format has types of its own.

    Attributes:
        name: What messages call the file.
        dialect: How it is written, with the guesses filled in.
        probe: The first rows, with all columns.
        chunk_readers: A function for each chunk of rows.
        rows: About how many rows there are.
    """

    name: str
    dialect: Dialect
    probe: "pl.DataFrame"
    chunk_readers: list[ChunkReader]
    rows: int
