"""The messages of errors and notices, which name an option in the way that the user gives it.

The same message says `--no-header` on the command line, and `header=False` in Python.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from string import Formatter
from typing import Any

from minrisk.base import formatting
from minrisk.base.errors import MOST_LISTED, MinriskError, listed, quote

# How Python spells each flag whose argument is not simply the flag's name with underscores.
_PYTHON_SPELLINGS = {
    "--accept-repeats": "accept_repeats=True",
    "--accept-units": "accept_units=True",
    "--cost": "costs",
    "--empty-copy": "empty_copy=True",
    "--exact-text": "exact_text=True",
    "--force": "force=True",
    "--header": "header=True",
    "--independent": "independent=True",
    "--junk": "junk=",
    "--keep-totals": "keep_totals=True",
    "--kind": "kinds",
    "--meaning": "meaning=True",
    "--no-header": "header=False",
    "--password-command": "password=",
    "--prior": "priors",
    "--replace": "replace=True",
}

_NUMBER_FORMATS: dict[str, Callable[[float], str]] = {
    "count": formatting.count,
    "days": formatting.days,
    "figure": formatting.figure,
    "number": formatting.number,
    "percent": formatting.percent,
    "rough": partial(formatting.number, digits=formatting.ROUGH_DIGITS),
}


@dataclass(frozen=True)
class Sentence:
    """A message that is not yet text: a template of ours, and the facts that fill it.

    Users' text is only ever a fact, so nothing in it is taken for a field or an option. A template
    is a format string with these additions:

    - `{--flag}` and `{--flag value}` name an option. The value `COLUMN` stands for the fact
      `column`. `{--kind value}` is always about that column, and `KIND` stands for the fact `kind`.
    - `{fact!r}` and `{column}` are quoted.
    - A tuple is listed, and `{fact:3}` lists at most three of its values.
    - `{fact:count}`, `days`, `figure`, `number` and `percent` call that function of `formatting`.
      `{fact:rough}` is a number in few digits.

    >>> sentence = Sentence("{column} has {n:,}: {--ragged skip}", {"column": "--a", "n": 1000})
    >>> print(sentence, sentence.worded(flags=True), sep=" | ")
    '--a' has 1,000: ragged="skip" | '--a' has 1,000: --ragged skip
    """

    template: str
    facts: Mapping[str, Any]

    def worded(self, *, flags: bool) -> str:
        """Return the text, with options as the command's `flags` or else as Python's arguments."""
        return _TemplateFormatter(flags).vformat(self.template, (), self.facts)

    def __str__(self) -> str:
        return self.worded(flags=False)


def option(name: str) -> Sentence:
    """Return the option that has this name in Python, as a fact for another sentence."""
    return Sentence("{--" + name.replace("_", "-") + "}", {})


def refusal(
    template: str, error_type: type[MinriskError] = MinriskError, /, **facts: object
) -> MinriskError:
    """Return an error that reads as in Python, and keeps its `Sentence` for the command line."""
    sentence = Sentence(template, facts)
    error = error_type(str(sentence))
    vars(error)["sentence"] = sentence
    return error


def sentence_of(error: MinriskError) -> Sentence:
    """Return the sentence that a `refusal` kept, or else one that holds the error's plain text."""
    return getattr(error, "sentence", None) or Sentence("{message}", {"message": str(error)})


@dataclass(frozen=True)
class _TemplateFormatter(Formatter):
    """Fills in the templates that `Sentence` describes."""

    flags: bool

    def get_field(self, name: str, _: Sequence[Any], facts: Mapping[str, Any]) -> tuple[Any, str]:
        """Return what stands in the place of a field, and the field's name."""
        if name.startswith("--"):
            return self._option_text(name, facts), name
        if name == "column":
            return quote(facts[name]), name
        return facts[name], name

    def _option_text(self, field: str, facts: Mapping[str, Any]) -> str:
        """Return a field such as `--ragged skip` as the user would type it."""
        flag, _, value = field.partition(" ")
        if value == "COLUMN":
            column = quote(facts["column"])
            return f"{flag} {column}" if self.flags else f"{flag.removeprefix('--')}={column}"
        if flag == "--kind" and value:
            column = quote(facts["column"])
            kind = facts["kind"] if value == "KIND" else value
            return f"--kind {column} {kind}" if self.flags else f"kinds={{{column}: {kind!r}}}"
        if self.flags:
            return field
        argument = _PYTHON_SPELLINGS.get(flag, flag.removeprefix("--").replace("-", "_"))
        return f'{argument}="{value}"' if value else argument

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        """Return the value, quoted if the field asks for that."""
        return quote(value) if conversion else value

    def format_field(self, value: Any, spec: str) -> str:
        """Return the value as text."""
        if isinstance(value, tuple):
            return listed(value, int(spec or MOST_LISTED))
        if isinstance(value, Sentence):
            return value.worded(flags=self.flags)
        if spec in _NUMBER_FORMATS:
            return _NUMBER_FORMATS[spec](value)
        return format(value, spec)
