"""Write a verdict in bogofilter's ways: by its formats, its tags and its subject tags."""

import os
import re
import time
from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

from minrisk import __version__
from minrisk.base.errors import MinriskError, quote
from minrisk.mail.spam_score import Label

DEFAULT_FORMATS = {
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
_CONVERSION = r"%#?(-?\d{0,3})(\.\d{1,2})?(.?)"  # As in printf: a width, a precision and a letter.
_LABELS: tuple[Label, ...] = "spam", "ham", "unsure"  # This is their order in a setting's list.


class Formats(NamedTuple):
    """A value for each of `DEFAULT_FORMATS`, and the spam cut-off, which a format can print."""

    settings: Mapping[str, str]
    spam_cutoff: float

    def render(self, setting: str, label: Label, probability: float) -> str:
        """Return the format that this setting holds, filled in with the verdict."""
        return self._filled(self.settings[setting], label, probability, is_nested=False)

    def header_field(self, label: Label, probability: float) -> tuple[str, str]:
        """Return the name and the value of the header field that states the verdict."""
        name, _, value = self.render("header-format", label, probability).partition(":")
        return name, value.strip()

    def subject_tag(self, label: Label) -> bytes:
        """Return what is put before the subject of a mail with this verdict, if anything."""
        return self.settings.get(f"{label}-subject-tag", "").encode(errors="surrogateescape")

    def _filled(self, template: str, label: Label, probability: float, *, is_nested: bool) -> str:
        """Fill in each conversion. The format that %p stands for is nested, and may have no %p."""

        def converted(conversion: re.Match[str]) -> str:
            width, precision, letter = conversion.groups("")
            if letter in ("e", "f", "g"):
                return f"%{width}{precision}{letter}" % probability
            if letter == "d":  # For spam, this is the distance from 1.
                distance = 1 - probability if label == "spam" else probability
                return f"%{width}{precision}e" % distance
            text: str | None
            if letter == "p" and not is_nested:
                nested = self._entry_for(label, "spamicity-formats")
                text = self._filled(nested, label, probability, is_nested=True)
            else:
                text = self._text_for(letter, label)
            if text is None:
                raise MinriskError(
                    f"The format {quote(template)} has %{letter}, which is not supported."
                )
            return f"%{width}{precision}s" % text

        return re.sub(_CONVERSION, converted, template)

    def _text_for(self, letter: str, label: Label) -> str | None:
        """Return the text that a conversion's letter stands for, or None for an unknown one."""
        if letter == "D":
            return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        if letter in ("A", "I", "Q", "w"):  # The address, the two IDs and the number of words.
            return "UNKNOWN"
        texts = {
            "%": "%",
            "c": self._entry_for(label, "spamicity-tags"),
            "h": self.settings["spam-header-name"],
            "l": self.settings["syslog-tag"],
            "m": "1",  # The number of messages.
            "o": f"{self.spam_cutoff:.2e}",
            "r": "",  # The kind of registration.
            "u": os.environ.get("USER") or os.environ.get("LOGNAME") or "UNKNOWN",
            "v": __version__,
        }
        return texts.get(letter)

    def _entry_for(self, label: Label, setting: str) -> str:
        """Return the label's entry in a setting's list. Of two entries, unsure takes ham's."""
        entries = [entry.strip() for entry in self.settings[setting].split(",")]
        return entries[min(_LABELS.index(label), len(entries) - 1)]


def formats_of(values: Mapping[str, str], spam_cutoff: float) -> Formats:
    """Return the formats among these settings. A fault is refused before anything is learnt."""
    settings = {name: values.get(name, default) for name, default in DEFAULT_FORMATS.items()}
    formats = Formats(settings, spam_cutoff)
    header = settings["spam-header-name"]
    if not header.isascii() or not header.replace("-", "").replace("_", "").isalnum():
        raise MinriskError(f"spam-header-name is {quote(header)}. Use letters, digits and dashes.")
    if any("\r" in value or "\n" in value for value in settings.values()):
        raise MinriskError("A format or a tag has a line break. Remove it.")
    if settings["spamicity-tags"].count(",") not in (1, 2):
        raise MinriskError("spamicity-tags needs a tag for spam, for ham, and perhaps for unsure.")
    if not re.match(r"[!-9;-~]+:", formats.render("header-format", "spam", 1)):
        raise MinriskError("header-format gives no header field. Start it with %h:")
    for setting, label in product(("terse-format", "log-header-format"), _LABELS):
        formats.render(setting, label, 0)
    return formats
