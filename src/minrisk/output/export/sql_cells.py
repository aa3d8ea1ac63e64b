"""How each database reads a cell of any type as a number, a date or a level's text.

The statement does not know its columns' types, so each expression asks for the type, and is valid
for all of them. None depends on a collation, or on the connection's time zone or date style.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from string import ascii_lowercase, ascii_uppercase

from minrisk.data.reading.values.column_format import Moment
from minrisk.output.export.cell_formats import (
    NUMERAL_RULES,
    SPACES,
    NumberFormat,
    Spellings,
    character_class,
)
from minrisk.output.export.program import UNREADABLE_NUMBER
from minrisk.output.export.sql_dialects import SqlDialect

Change = Callable[[str], str]
"""Makes the expression of a changed text from the name of the column that holds it."""

_UNREADABLE = repr(UNREADABLE_NUMBER)
# SQLite's parser has a small stack, so a step nests at most this many calls of REPLACE.
_MOST_NESTED_CALLS = 12
# The lengths are bounded, so that no number that matches can overflow a double.
_EXPONENT = "([eE][-+]?[0-9][0-9]?)?"
_WHOLE_NUMBER = "^[-+]?[0-9]{1,100}$"
_DECIMAL_NUMBER = f"^[-+]?([0-9]{{1,100}}([.][0-9]{{0,100}})?|[.][0-9]{{1,100}}){_EXPONENT}$"
# A double may not hold every digit of such a number.
_LONG_INTEGER = "^-?[0-9]{16,}$"
# Only days that exist, as PostgreSQL would stop the whole statement at any other.
_ISO_DAY = (
    "([1-9][0-9]{3}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)"
    "|(0[13578]|1[02])-31)"
    "|([1-9][0-9](0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)-02-29)"
)
_ISO_TIME = "[T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,9})?)?"
_ISO_ZONE = "(Z| UTC|[-+](0[0-9]|1[0-4])(:?[0-5][0-9])?)"
_ISO_FORMS: dict[Moment, str] = {
    "day": f"^{_ISO_DAY}$",
    "local": f"^{_ISO_DAY}{_ISO_TIME}$",
    "zoned": f"^{_ISO_DAY}{_ISO_TIME}{_ISO_ZONE}$",
}
# The type that each form of a date is cast to.
_TYPES: dict[Moment, str] = {"day": "TIMESTAMP", "local": "TIMESTAMP", "zoned": "TIMESTAMPTZ"}
_FLAG_WORDS = {1: ("true", "t", "yes", "y"), 0: ("false", "f", "no", "n")}


class SqlCells(ABC):
    """Each method takes the SQL of a cell or a text, and returns the SQL of what it asks for."""

    def __init__(self, dialect: SqlDialect) -> None:
        self._literal = dialect.text

    @abstractmethod
    def number(self, cell: str, written: NumberFormat) -> str:
        """Return a double, NULL for a gap, or `UNREADABLE_NUMBER`."""

    @abstractmethod
    def date(self, cell: str, written: NumberFormat) -> str:
        """Return the days since 1970, NULL for a gap, or `UNREADABLE_NUMBER`."""

    @abstractmethod
    def level_number(self, cell: str) -> str:
        """Return the double of a cell that has a number's type, and else NULL.

        A whole number of 16 digits or more is NULL too, as only its text has every digit.
        """

    @abstractmethod
    def is_dated(self, cell: str) -> str:
        """Return whether the cell has the type of a date, a time or a duration."""

    @abstractmethod
    def trimmed(self, cell: str) -> str:
        """Return the text without the spaces around it, which is empty for NULL."""

    @abstractmethod
    def bytewise(self, text: str) -> str:
        """Return the text under a collation by which only the same characters are equal."""

    @abstractmethod
    def has_any(self, text: str, characters: str) -> str:
        """Return whether any of the characters occurs in the text."""

    def is_among(self, text: str, others: Iterable[str]) -> str:
        """Return whether the text equals any of the others."""
        return f"{text} IN ({', '.join(map(self._literal, others))})"

    def to_normal_form(self, spellings: Spellings) -> Iterator[Change]:
        """Yield the changes that lead from a trimmed text to the form that `Spellings` defines."""
        yield from self._to_plain_spaces()
        yield self._lowered
        yield from self._replacing(spellings.cases)
        if spellings.has_numerals:
            yield from self._to_plain_numerals()

    @abstractmethod
    def _lowered(self, text: str) -> str:
        """Return the text with A to Z in lower case, and no other change."""

    @abstractmethod
    def _to_plain_spaces(self) -> Iterator[Change]:
        """Yield the changes that make one plain space of each run of spaces."""

    @abstractmethod
    def _to_plain_numerals(self) -> Iterator[Change]:
        """Yield the changes that do what `NUMERAL_RULES` do."""

    @abstractmethod
    def _is_plain(self, text: str) -> str:
        """Return a quick test that the text has nothing for `_replacing` to replace."""

    def _replacing(self, replacements: Mapping[str, str]) -> Iterator[Change]:
        """Yield the changes that make these replacements, a few in each step."""

        def replaced(pairs: list[tuple[str, str]], text: str) -> str:
            changed = text
            for old, new in pairs:
                changed = f"REPLACE({changed}, {self._characters(old)}, {self._literal(new)})"
            return f"CASE WHEN {self._is_plain(text)} THEN {text} ELSE {changed} END"

        pairs = list(replacements.items())
        for start in range(0, len(pairs), _MOST_NESTED_CALLS):
            yield partial(replaced, pairs[start : start + _MOST_NESTED_CALLS])

    def _characters(self, characters: str) -> str:
        """Return an expression of these characters, which may be ones that do not print."""
        return self._literal(characters)

    def _word_or_unreadable(self, text: str, written: NumberFormat) -> str:
        """Return the end of a CASE, for a text that is not a number or date."""
        lowered = self._lowered(text)
        branches = [f"WHEN {self.is_among(lowered, written.gaps)} THEN NULL"]
        if written.reads_yes_and_no:
            for number, words in _FLAG_WORDS.items():
                branches.append(f"WHEN {self.is_among(lowered, words)} THEN {number}")
        return f"{' '.join(branches)} ELSE {_UNREADABLE} END"


class _RegexCells(SqlCells):
    """The part that DuckDB and PostgreSQL share, as both have regular expressions."""

    _SPACE: str
    """The pattern of one of `SPACES`."""

    @abstractmethod
    def _matches(self, text: str, pattern: str) -> str:
        """Return whether the regular expression matches anywhere in the text."""

    @abstractmethod
    def _has_form(self, cell: str, form: Moment) -> str:
        """Return whether the cell has the type that holds dates of this form."""

    @abstractmethod
    def _microseconds(self, value: str, kind: str) -> str:
        """Return the microseconds since 1970 of the value, cast to this kind of timestamp."""

    def date(self, cell: str, written: NumberFormat) -> str:
        """Return the days since 1970, by the cell's type or else by its ISO text."""
        text = self.trimmed(cell)
        branches = [f"WHEN {cell} IS NULL THEN NULL"]
        for form, kind in _TYPES.items():
            days = f"{self._microseconds(cell, kind)} / 86400e6"
            if form not in written.moments:
                whole = f"CASE WHEN {days} = FLOOR({days}) THEN {days} END"
                days = whole if written.reads_utc_midnight else "NULL"
            branches.append(
                f"WHEN {self._has_form(cell, form)} THEN COALESCE({days}, {_UNREADABLE})"
            )
        for form in sorted(written.moments):
            # `predict` keeps a text's time to the millisecond.
            days = f"ROUND({self._microseconds(text, _TYPES[form])} / 1e3) / 86400e3"
            is_iso = self._matches(text, _ISO_FORMS[form])
            branches.append(f"WHEN {is_iso} THEN COALESCE({days}, {_UNREADABLE})")
        return f"CASE {' '.join(branches)} {self._word_or_unreadable(text, written)}"

    def has_any(self, text: str, characters: str) -> str:
        """Return whether the text matches the class of these characters."""
        return self._matches(text, character_class(characters))

    def _to_plain_spaces(self) -> Iterator[Change]:
        """Yield one replacement of every run of spaces."""
        yield lambda text: f"REGEXP_REPLACE({text}, '{self._SPACE}+', ' ', 'g')"

    def _to_plain_numerals(self) -> Iterator[Change]:
        """Yield one change that applies all of `NUMERAL_RULES`."""

        def changed(text: str) -> str:
            for pattern, replacement in NUMERAL_RULES:
                text = f"REGEXP_REPLACE({text}, '{pattern}', '{replacement}')"
            return text

        yield changed

    def _is_numeral(self, text: str, written: NumberFormat) -> str:
        """Return whether the text is a number that `predict` would read just as a cast does."""
        return self._matches(text, _WHOLE_NUMBER if written.has_decimal_comma else _DECIMAL_NUMBER)


class DuckDbCells(_RegexCells):
    """The cells of DuckDB, where TYPEOF names a column's type and TRY_CAST never fails."""

    _SPACE = r"[\t-\r\x85\pZ]"

    def number(self, cell: str, written: NumberFormat) -> str:
        """Return the double of a numeric type, or of a text that is a plain number."""
        text = self.trimmed(cell)
        is_typed = self._is_number(cell)
        if written.reads_booleans:
            is_typed += f" OR TYPEOF({cell}) = 'BOOLEAN'"
        return (
            f"CASE WHEN {is_typed} THEN {self._double(cell)} "
            f"WHEN {self._is_numeral(text, written)} THEN TRY_CAST({text} AS DOUBLE) "
            + self._word_or_unreadable(text, written)
        )

    def _has_form(self, cell: str, form: Moment) -> str:
        """Return whether the cell has the type that holds dates of this form."""
        names = {"day": "DATE$", "local": "TIMESTAMP(_[A-Z]+)?$", "zoned": "TIMESTAMP.* WITH TIME"}
        return self._has_type(cell, names[form])

    def _microseconds(self, value: str, kind: str) -> str:
        """Return the microseconds since 1970, or NULL if the cast fails."""
        return f"EPOCH_US(TRY_CAST({value} AS {kind}))"

    def level_number(self, cell: str) -> str:
        """Return the double of a numeric type, unless it is a long whole number."""
        is_long = self._matches(f"CAST({cell} AS TEXT)", _LONG_INTEGER)
        return f"CASE WHEN {self._is_number(cell)} AND NOT {is_long} THEN {self._double(cell)} END"

    def is_dated(self, cell: str) -> str:
        """Return whether the type is that of a date, a time or an interval."""
        return self._has_type(cell, "DATE|TIME|INTERVAL")

    def trimmed(self, cell: str) -> str:
        """Return the cell as text, without Unicode's spaces around it."""
        text = self.bytewise(f"COALESCE(CAST({cell} AS TEXT), '')")
        return f"REGEXP_REPLACE({text}, '^{self._SPACE}+|{self._SPACE}+$', '', 'g')"

    def bytewise(self, text: str) -> str:
        """Return the text under the binary collation."""
        return f'({text} COLLATE "binary")'

    def _has_type(self, cell: str, starts: str) -> str:
        """Return whether the name of the cell's type starts with a match of the pattern."""
        return self._matches(f"TYPEOF({cell})", f"^({starts})")

    def _is_number(self, cell: str) -> str:
        """Return whether the cell has a numeric type."""
        return self._has_type(cell, "[A-Z]*INT$|U?INTEGER|DECIMAL|FLOAT|DOUBLE")

    def _double(self, cell: str) -> str:
        """Return the double, or NULL for NaN. A DECIMAL goes by its text, as a cast can be off."""
        return (
            f"NULLIF(CASE WHEN {self._has_type(cell, 'DECIMAL')} "
            f"THEN TRY_CAST(CAST({cell} AS TEXT) AS DOUBLE) ELSE TRY_CAST({cell} AS DOUBLE) END, "
            "CAST('NaN' AS DOUBLE))"
        )

    def _matches(self, text: str, pattern: str) -> str:
        """Return whether the regular expression matches anywhere in the text."""
        return f"REGEXP_MATCHES({text}, {self._literal(pattern)})"

    def _lowered(self, text: str) -> str:
        """Return the text with A to Z in lower case. LOWER is quicker, but changes more."""
        translated = f"TRANSLATE({text}, '{ascii_uppercase}', '{ascii_lowercase}')"
        return f"CASE WHEN {self._is_plain(text)} THEN LOWER({text}) ELSE {translated} END"

    def _is_plain(self, text: str) -> str:
        """Return whether the text is ASCII: it has as many bytes as characters."""
        return f"STRLEN({text}) = LENGTH({text})"


class PostgreSqlCells(_RegexCells):
    """The cells of PostgreSQL, where a cast that fails stops the statement, so each is guarded."""

    _SPACE = r"[\t-\r \u0085\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"
    _NUMBER_TYPES = "int2,int4,int8,numeric,float4,float8"

    def number(self, cell: str, written: NumberFormat) -> str:
        """Return the double of a numeric type, or of a text that is a plain number."""
        text = self.trimmed(cell)
        boolean = (
            f"WHEN {self._has_type(cell, 'bool')} "
            f"THEN CASE CAST({cell} AS TEXT) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END "
        )
        return (
            f"CASE WHEN {self._has_type(cell, self._NUMBER_TYPES)} THEN {self._double(cell)} "
            f"{boolean if written.reads_booleans else ''}"
            f"WHEN {self._is_numeral(text, written)} THEN CAST({text} AS DOUBLE PRECISION) "
            + self._word_or_unreadable(text, written)
        )

    def _has_form(self, cell: str, form: Moment) -> str:
        """Return whether the cell has the type that holds dates of this form."""
        names = {"day": "date", "local": "timestamp", "zoned": "timestamptz"}
        return self._has_type(cell, names[form])

    def _microseconds(self, value: str, kind: str) -> str:
        """Return the microseconds since 1970 of a value that surely can be cast."""
        return f"CAST(1e6 * EXTRACT(EPOCH FROM CAST({value} AS {kind})) AS DOUBLE PRECISION)"

    def level_number(self, cell: str) -> str:
        """Return the double of a numeric type, unless it is a long whole number."""
        is_number = self._has_type(cell, self._NUMBER_TYPES)
        is_long = self._matches(self.bytewise(f"CAST({cell} AS TEXT)"), _LONG_INTEGER)
        return f"CASE WHEN {is_number} AND NOT {is_long} THEN {self._double(cell)} END"

    def is_dated(self, cell: str) -> str:
        """Return whether the type is that of a date, a time or an interval."""
        return self._has_type(cell, "date,time,timestamp,timestamptz,interval")

    def trimmed(self, cell: str) -> str:
        """Return the cell as text, without any of `SPACES` around it."""
        text = self.bytewise(f"COALESCE(CAST({cell} AS TEXT), '')")
        spaces = "".join(rf"\u{ord(each):04x}" for each in SPACES)
        return f"BTRIM({text}, E'{spaces}')"

    def bytewise(self, text: str) -> str:
        """Return the text under the collation of plain bytes."""
        return f'({text} COLLATE "C")'

    def _has_type(self, cell: str, types: str) -> str:
        """Return whether the cell has any of the types. COALESCE gives a domain its base type."""
        return f"PG_TYPEOF(COALESCE({cell}, NULL)) = ANY(CAST('{{{types}}}' AS REGTYPE[]))"

    def _double(self, cell: str) -> str:
        """Return the double by way of its text, as a direct cast is not valid for every type.

        A connection may be set to round that text. A float that it changes is then unreadable.
        """
        text = f"CAST({cell} AS TEXT)"
        single = f"CAST({text} AS REAL)"
        double = f"CAST({text} AS DOUBLE PRECISION)"
        is_single = self._has_type(cell, "float4")
        is_double = self._has_type(cell, "float8")
        # An array's one element follows a header of 24 bytes.
        is_changed = (
            f"SUBSTR(ARRAY_SEND(ARRAY[{cell}]), 25) <> CASE WHEN {is_single} "
            f"THEN FLOAT4SEND({single}) WHEN {is_double} THEN FLOAT8SEND({double}) END"
        )
        return (
            f"CASE WHEN {text} = 'NaN' THEN NULL "
            f"WHEN CAST(CURRENT_SETTING('extra_float_digits') AS INTEGER) < 1 AND {is_changed} "
            f"THEN {_UNREADABLE} WHEN {is_single} THEN {single} ELSE {double} END"
        )

    def _matches(self, text: str, pattern: str) -> str:
        """Return whether the regular expression matches anywhere in the text."""
        return f"({text} ~ ({self._literal(pattern)}))"

    def is_among(self, text: str, others: Iterable[str]) -> str:
        """Return the test without IN, whose cost of starting `SqlDialect.has_bit` explains."""
        literals = ", ".join(map(self._literal, others))
        return f"ARRAY_POSITION(ARRAY[{literals}], {text}) > 0"

    def _lowered(self, text: str) -> str:
        """Return the text with A to Z in lower case."""
        return f"LOWER({text})"  # It changes only ASCII under the collation "C".

    def _is_plain(self, text: str) -> str:
        """Return whether the text is ASCII: it has as many bytes as characters."""
        return f"OCTET_LENGTH({text}) = LENGTH({text})"


class SqliteCells(SqlCells):
    """The cells of SQLite, where each cell has its own type, and patterns are those of GLOB."""

    def number(self, cell: str, written: NumberFormat) -> str:
        """Return the double of a stored number, or of a text that is a plain number."""
        text = self.trimmed(cell)
        signs = "" if written.has_decimal_comma else "."
        is_numeral = (
            f"{text} GLOB '*[0-9]' AND {text} GLOB '[0-9{signs}+-]*' "
            f"AND {text} NOT GLOB '?*[^0-9{signs}]*' AND {text} NOT GLOB '*.*.*'"
        )
        # SQLite can read a decimal one bit off, but it divides exactly.
        digits = f"CAST(REPLACE({text}, '.', '') AS REAL)"
        decimals = f"LENGTH({text}) - INSTR({text}, '.')"
        return (
            f"CASE WHEN TYPEOF({cell}) IN ('integer', 'real', 'null') THEN CAST({cell} AS REAL) "
            f"WHEN {is_numeral} THEN CASE WHEN INSTR({text}, '.') AND LENGTH({text}) <= 16 "
            f"THEN {digits} / POWER(10, {decimals}) ELSE CAST({text} AS REAL) END "
            + self._word_or_unreadable(text, written)
        )

    def date(self, cell: str, written: NumberFormat) -> str:
        """Return the days since 1970 of an ISO text, as SQLite has no type for dates."""
        text = self.trimmed(cell)
        day = f"SUBSTR({text}, 1, 10)"
        # By itself, SQLite would also take a number, "now", 30 February and 24:00.
        has_time = f"{text} GLOB '??????????[T ]??:*[0-9Z]' AND SUBSTR({text}, 12, 2) < '24'"
        has_zone = f"SUBSTR({text}, 12) GLOB '*[Z+-]*'"
        has_form: dict[Moment, str] = {
            "day": f"LENGTH({text}) = 10",
            "local": f"{has_time} AND NOT {has_zone}",
            "zoned": f"{has_time} AND {has_zone}",
        }
        has_any_form = " OR ".join(has_form[form] for form in sorted(written.moments))
        is_iso = f"DATE({day}, '+0 days') = {day} AND ({has_any_form})"
        milliseconds = f"STRFTIME('%s', {text}) * 1000 + SUBSTR(STRFTIME('%f', {text}), 4)"
        return (
            f"CASE WHEN {is_iso} THEN COALESCE(({milliseconds}) / 86400000.0, {_UNREADABLE}) "
            + self._word_or_unreadable(text, written)
        )

    def level_number(self, cell: str) -> str:
        """Return the double of a stored number, unless it is a long whole number."""
        is_short = f"TYPEOF({cell}) = 'integer' AND {cell} BETWEEN -1e15 AND 1e15"
        return f"CASE WHEN TYPEOF({cell}) = 'real' OR {is_short} THEN CAST({cell} AS REAL) END"

    def is_dated(self, cell: str) -> str:
        """Return false, as SQLite has no type for dates."""
        return "FALSE"

    def trimmed(self, cell: str) -> str:
        """Return the cell as text, without any of `SPACES` around it."""
        return f"TRIM(COALESCE({cell}, ''), {self._characters(SPACES)})"

    def bytewise(self, text: str) -> str:
        """Return the text as it is, since a function's result has no collation."""
        return text

    def has_any(self, text: str, characters: str) -> str:
        """Return whether the text matches the class of these characters."""
        return f"{text} GLOB {self._literal(f'*{character_class(characters)}*')}"

    def _lowered(self, text: str) -> str:
        """Return the text with A to Z in lower case, which is all that SQLite's LOWER does."""
        return f"LOWER({text})"

    def _to_plain_spaces(self) -> Iterator[Change]:
        """Yield the changes that make each space a plain one, and then each run a single one."""
        yield from self._replacing(dict.fromkeys(SPACES.replace(" ", ""), " "))
        # Each space becomes a pair of separators, and those between two spaces go.
        pair = self._characters("\x1c\x1d")
        seam = self._characters("\x1d\x1c")
        yield (
            lambda text: f"REPLACE(REPLACE(REPLACE({text}, ' ', {pair}), {seam}, ''), {pair}, ' ')"
        )

    def _to_plain_numerals(self) -> Iterator[Change]:
        """Yield the changes that do what `NUMERAL_RULES` do, without regular expressions."""

        def is_decimal(text: str) -> str:
            return (
                f"({text} GLOB '[0-9]*' OR {text} GLOB '-[0-9]*') "
                f"AND {text} NOT GLOB '?*[^0-9.,]*' AND {text} NOT GLOB '*[.,]*[.,]*'"
            )

        def with_point(text: str) -> str:
            return f"CASE WHEN {is_decimal(text)} THEN REPLACE({text}, ',', '.') ELSE {text} END"

        def without_decimals(text: str) -> str:
            point = f"INSTR({text}, '.')"
            is_whole = f"{is_decimal(text)} AND SUBSTR({text}, {point}) IN ('.', '.0', '.00')"
            return f"CASE WHEN {is_whole} THEN SUBSTR({text}, 1, {point} - 1) ELSE {text} END"

        def without_zeros(text: str) -> str:
            bare = f"LTRIM(SUBSTR({text}, 1, LENGTH({text}) - 1), '0') || SUBSTR({text}, -1)"
            return f"CASE WHEN {text} GLOB '*[^0-9]*' THEN {text} ELSE {bare} END"

        yield from (with_point, without_decimals, without_zeros)

    def _is_plain(self, text: str) -> str:
        """Return whether the text has only printable ASCII characters."""
        return f"{text} NOT GLOB '*[^ -~]*'"

    def _characters(self, characters: str) -> str:
        """Return the characters by their code points."""
        return f"CHAR({','.join(str(ord(each)) for each in characters)})"


CELLS: dict[str, Callable[[SqlDialect], SqlCells]] = {
    "duckdb": DuckDbCells,
    "postgresql": PostgreSqlCells,
    "sqlite": SqliteCells,
}
