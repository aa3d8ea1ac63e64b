"""Sentences that name an option as a flag on the command line, and as an argument in Python."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import Formatter
from typing import Any

from minrisk.base.errors import MinriskError, listed, quote

_ARGUMENTS = {"--kind": "kinds", "--prior": "priors", "--cost": "costs", "--header": "header=True"}
_ARGUMENTS |= {"--no-header": "header=False", "--exact-text": "exact_text=True"}
_ARGUMENTS |= {"--keep-totals": "keep_totals=True", "--empty-copy": "empty_copy=True"}
_ARGUMENTS |= {"--replace": "replace=True"}
_ARGUMENTS |= {"--force": "force=True", "--accept-units": "accept_units=True"}
_ARGUMENTS |= {"--accept-repeats": "accept_repeats=True", "--independent": "independent=True"}


@dataclass(frozen=True)
class Sentence:
    """A template of ours and its facts. Users' text is only ever a fact, so nothing rewrites it.

    In the template, `{--flag value}` is an option, `{fact!r}` is quoted, and a tuple is listed, up
    to `{fact:3}` values. `{column}` is quoted; `{--kind value}` and `{--flag COLUMN}` name it,
    and `{--kind KIND}` also the fact `kind`.

    >>> sentence = Sentence("{column} has {n:,}: {--ragged skip}", {"column": "--a", "n": 1000})
    >>> print(sentence, sentence.worded(flags=True), sep=" | ")
    '--a' has 1,000: ragged="skip" | '--a' has 1,000: --ragged skip
    """

    template: str
    facts: Mapping[str, Any]

    def worded(self, *, flags: bool) -> str:
        return _Wording(flags).vformat(self.template, (), self.facts)

    def __str__(self) -> str:
        return self.worded(flags=False)


def option(name: str) -> Sentence:
    """An option by its argument's name, as a fact for another sentence."""
    return Sentence("{--" + name.replace("_", "-") + "}", {})


def refusal(template: str, **facts: object) -> MinriskError:
    """An error that names options. It reads as in Python, and keeps its sentence for a command."""
    sentence = Sentence(template, facts)
    error = MinriskError(str(sentence))
    vars(error)["sentence"] = sentence
    return error


def sentence_of(error: MinriskError) -> Sentence:
    return getattr(error, "sentence", None) or Sentence("{message}", {"message": str(error)})


@dataclass(frozen=True)
class _Wording(Formatter):
    flags: bool

    def get_field(self, name: str, _: Sequence[Any], facts: Mapping[str, Any]) -> tuple[Any, str]:
        if not name.startswith("--"):
            return quote(facts[name]) if name == "column" else facts[name], name
        flag, _space, value = name.partition(" ")
        if value == "COLUMN":
            column = quote(facts["column"])
            return f"{flag} {column}" if self.flags else f"{flag[2:]}={column}", name
        if flag == "--kind" and value:
            column = quote(facts["column"])
            value = facts["kind"] if value == "KIND" else value
            return (
                f"--kind {column} {value}" if self.flags else f"kinds={{{column}: {value!r}}}",
                name,
            )
        argument = _ARGUMENTS.get(flag, flag[2:].replace("-", "_"))
        return name if self.flags else argument + f'="{value}"' * bool(value), name

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        return quote(value) if conversion else value

    def format_field(self, value: Any, spec: str) -> str:
        if isinstance(value, tuple):
            return listed(value, int(spec or 8))
        return (
            value.worded(flags=self.flags) if isinstance(value, Sentence) else format(value, spec)
        )
