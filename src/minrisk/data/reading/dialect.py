"""Everything about a file that can be guessed, or else given."""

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

# One column has no separator, and this one stands for that.
NO_SEPARATOR = "\0"
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
SEPARATORS["none"] = NO_SEPARATOR
_CHOICES = {"format": Format, "decimal": DecimalMark, "date_order": DateOrder, "ragged": Ragged}
# The formats that an option is for, unless it is for all of them and for frames.
_ONLY_FOR = {"format": get_args(Format), "sheet": ("workbook",)}
_ONLY_FOR |= dict.fromkeys(["separator", "quote", "ragged"], ("csv",))
_ONLY_FOR |= dict.fromkeys(["skip", "header"], ("csv", "workbook"))
_ONLY_FOR["encoding"] = "csv", "jsonl", "arff"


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
        for name, kind in _CHOICES.items():
            if getattr(self, name) not in (None, *get_args(kind)):
                raise _wrong(name, getattr(self, name), f"one of {listed(get_args(kind))}")
        if self.header not in (None, True, False):
            raise _wrong("header", self.header, "True or False, and the lines above it as skip")
        if self.skip is not None and not (isinstance(self.skip, int) and 0 <= self.skip < 2**31):
            raise _wrong("skip", self.skip, "the number of lines above the table")
        named = {"separator": SEPARATORS | {"\\t": "\t"}, "quote": {"none": ""}}
        for name, signs in named.items():
            if (given := getattr(self, name)) is not None:
                sign = signs.get(given, given)
                if sign not in signs.values() and (len(str(sign)) != 1 or sign in "\r\n"):
                    raise _wrong(name, given, f"one character, or {listed(signs)}")
                object.__setattr__(self, name, sign)
        if self.quote and self.quote == self.separator:
            raise _wrong("quote", self.quote, "another character than the separator")
        if self.encoding is not None:
            _check_encoding(self.encoding)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Dialect":
        """From keyword arguments as `minrisk.read_table` takes them."""
        if unknown := sorted(options.keys() - vars(cls()).keys()):
            raise TypeError(f"There is no argument {unknown[0]!r}.")
        if (missing := options.get("missing")) is not None:
            many = isinstance(missing, Iterable) and not isinstance(missing, str)
            options = {**options, "missing": tuple(map(str, missing if many else [missing]))}
        return cls(**options)

    @property
    def doubts_points(self) -> bool:
        """Whether 1.234 may be a whole number: semicolons usually go with a decimal comma."""
        return self.decimal is None and self.separator == ";"

    def given(self) -> list[str]:
        return [each.name for each in fields(self) if getattr(self, each.name) is not each.default]

    def check_use(self, form: str, source: str) -> None:
        for name in self.given():
            if form not in _ONLY_FOR.get(name, (form,)):
                raise refusal(
                    f"{{source}} is read as {form}, which has no {{--{name}}}. Leave it out.",
                    source=source,
                )


def _check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
        codecs.getincrementaldecoder(encoding)
    except (LookupError, ValueError, TypeError):
        raise _wrong("encoding", encoding, "a name such as utf-8, cp1252 or shift_jis") from None


def _wrong(name: str, value: object, wanted: str) -> MinriskError:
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


Gaps = Mapping[str, str]
"""The columns that may come as numbers where they plainly are, and how each spells a gap."""

Piece = Callable[[Gaps, Notify], "pl.DataFrame"]
"""Reads a run of rows, in any process that sees the file."""


@dataclass(frozen=True, eq=False)
class TableFile:
    """An open file. Cells are text, unless the format has types of its own.

    Attributes:
        dialect: With the guesses filled in.
        probe: The first rows, with all columns.
        rows: About how many there are.
    """

    name: str
    dialect: Dialect
    probe: "pl.DataFrame"
    pieces: list[Piece]
    rows: int
