"""bogofilter's ways to write a verdict: its formats, tags and subject tags."""

import os
import re
import time
from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

from minrisk import __version__
from minrisk.errors import MinriskError, quote

DEFAULTS = {
    "spam-header-name": "X-Bogosity",
    "header-format": "%h: %c, tests=bogofilter, spamicity=%p, version=%v",
    "terse-format": "%1.1c %f",
    "log-header-format": "%h: %c, spamicity=%p, version=%v",
    "spamicity-tags": "Spam, Ham, Unsure",
    "spamicity-formats": "%0.6f, %0.6f, %0.6f",
    "spam-subject-tag": "",
    "unsure-subject-tag": "",
    "syslog-tag": "",
}
_FIELD = r"%#?(-?\d{0,3})(\.\d{1,2})?(.?)"
_LABELS = "spam", "ham", "unsure"


class Formats(NamedTuple):
    """`settings` has each of `DEFAULTS`."""

    settings: Mapping[str, str]
    cutoff: float

    def written(self, name: str, label: str, probability: float) -> str:
        """The format of that name, filled in."""
        return self._filled(self.settings[name], label, probability, inner=False)

    def _filled(self, form: str, label: str, probability: float, *, inner: bool) -> str:
        def field(found: re.Match[str]) -> str:
            width, digits, letter = found.groups("")
            if letter in ("e", "f", "g", "d"):
                near = 1 - probability if letter == "d" and label == "spam" else probability
                return f"%{width}{digits}{letter.replace('d', 'e')}" % near
            texts = {"h": self.settings["spam-header-name"], "l": self.settings["syslog-tag"]}
            texts |= {"c": self._of("spamicity-tags", label), "v": __version__, "%": "%"}
            texts |= dict.fromkeys("AIQw", "UNKNOWN") | {
                "o": f"{self.cutoff:.2e}",
                "m": "1",
                "r": "",
            }
            texts["u"] = os.environ.get("USER") or os.environ.get("LOGNAME") or "UNKNOWN"
            if letter == "p" and not inner:
                own = self._of("spamicity-formats", label)
                texts["p"] = self._filled(own, label, probability, inner=True)
            elif letter == "D":
                texts["D"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
            if letter not in texts:
                raise MinriskError(
                    f"The format {quote(form)} has %{letter}, which is not supported."
                )
            return f"%{width}{digits}s" % texts[letter]

        return re.sub(_FIELD, field, form)

    def _of(self, name: str, label: str) -> str:
        """With only two entries, unsure takes ham's."""
        entries = [entry.strip() for entry in self.settings[name].split(",")]
        return entries[min(_LABELS.index(label), len(entries) - 1)]

    def subject_tag(self, label: str) -> bytes:
        return self.settings.get(f"{label}-subject-tag", "").encode(errors="surrogateescape")


def formats_of(values: Mapping[str, str], cutoff: float) -> Formats:
    formats = Formats({name: values.get(name, usual) for name, usual in DEFAULTS.items()}, cutoff)
    header = formats.settings["spam-header-name"]
    if not header.isascii() or not header.replace("-", "").replace("_", "").isalnum():
        raise MinriskError(f"spam-header-name is {quote(header)}. Use letters, digits and dashes.")
    if any(sign in value for value in formats.settings.values() for sign in "\r\n"):
        raise MinriskError("A format or a tag has a line break. Remove it.")
    if formats.settings["spamicity-tags"].count(",") not in (1, 2):
        raise MinriskError("spamicity-tags needs a tag for spam, for ham, and perhaps for unsure.")
    if not re.match(r"[!-9;-~]+:", formats.written("header-format", "spam", 1)):
        raise MinriskError("header-format gives no header field. Start it with %h:")
    for name, label in product(("terse-format", "log-header-format"), _LABELS):
        formats.written(name, label, 0)  # so that a fault shows before anything is learnt
    return formats
