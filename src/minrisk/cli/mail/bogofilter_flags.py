"""Parse bogofilter's flags and configuration files, and write a verdict in the ways they ask for.

What cannot be honoured is refused by name.
"""

import getopt
import math
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from minrisk import __version__
from minrisk.base import formatting
from minrisk.base.errors import MinriskError, quote
from minrisk.mail.spam_score import Cutoffs, Label, MailCosts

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

USAGE = """\
Usage: minrisk-bogofilter [options] < mail

minrisk's spam filter behind bogofilter's flags.
Exit code: 0 spam, 1 ham, 2 unsure, 3 error.

  -s, --register-spam        Learn as spam; -Ns corrects a ham.
  -n, --register-ham         Learn as ham; -Sn corrects a spam.
  -S, --unregister-spam      Forget a spam.
  -N, --unregister-nonspam   Forget a ham.
  -u, --update-as-scored     Learn a new mail by its verdict, unless unsure.
  -p, --passthrough          Copy the mail, and add an X-Bogosity header.
  -e, --ham-true             Exit 0 whatever the verdict.
  -t, --terse                Print a letter and the spam probability.
  -T, --fixed-terse-format   The same, for scripts. -TT prints only the probability.
  -v, --verbosity            Print the header. -vv adds the clues that decided.
  -q, --quiet                Print no clues.
  -M, --classify-mbox        The input is an mbox.
  -b, --classify-stdin       Standard input names files or folders, one a line.
  -B, --classify-files       The arguments name files or folders.
  -I, --input-file FILE      Read this file or folder.
  -O, --output-file FILE     With -p, write this file.
  --force                    Let -O replace a file that is not one stamped mail.
  -d, --bogofilter-dir DIR   The store's folder; else $BOGOFILTER_DIR, or ~/.bogofilter.
  -c, --config-file FILE     Read this file, not /etc/bogofilter.cf and ~/.bogofilter.cf.
  -C, --no-config-file       Read no configuration file.
  -o SPAM[,HAM]              Cutoffs, also as --spam-cutoff and --ham-cutoff. [0.99,0.2]
  -l, --use-syslog           Log each verdict to syslog.
  -L, --syslog-tag TAG       For %l in a format; implies -l.
  -Q, --query                Print the settings.
  -m, -k, -y, -x, -D, -H, -U Accepted with a warning: they belong to bogofilter's method or files.
  --spam-header-name NAME    In place of X-Bogosity.
  --SETTING VALUE            Any setting of a configuration file, such as --unicode yes.
  -V, --version   -h, --help

Example:
  minrisk-bogofilter -s < junk.mbox
  minrisk-bogofilter -u -e -p < mail > stamped
"""

# These belong to bogofilter's method or database. They are accepted, with a warning.
_IGNORED_SWITCHES = {"D": "debug-to-stdout", "H": "no-header-tags", "U": "report-unsure"}
_IGNORED_OPTIONS = {"k": "db-cachesize", "y": "timestamp-date", "x": "debug-flags"}
_IGNORED_NUMBERS = "min-dev", "robs", "robx"
_IGNORED_SETTINGS = (
    *_IGNORED_NUMBERS,
    *_IGNORED_OPTIONS.values(),
    "block-on-subnets",
    "charset-default",
    "db-log-autoremove",
    "db-transaction",
    "log-update-format",
    "max-multi-token-len",
    "max-token-len",
    "min-token-len",
    "multi-token-count",
    "ns-esf",
    "sp-esf",
    "replace-nonascii-characters",
    "spam-header-place",
    "stats-in-header",
    "timestamp",
    "token-count",
    "token-count-max",
    "token-count-min",
    "wordlist",
)

# These give each letter's long name, as the usage pairs them. An option takes a value, which the
# usage shows in capitals, and a switch takes none.
_SWITCHES = dict(re.findall(r"-(\w), --(\S+)(?:  |\n)", USAGE)) | _IGNORED_SWITCHES
_OPTIONS = dict(re.findall(r"-(\w), --(\S+) [A-Z]", USAGE)) | _IGNORED_OPTIONS
# These options take several settings, with commas between them.
_LIST_OPTIONS = {"o": ("spam-cutoff", "ham-cutoff"), "m": _IGNORED_NUMBERS}
_PATH_OPTIONS = "input-file", "output-file", "bogofilter-dir", "config-file"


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


# A configuration file or a long option may give these.
_SETTINGS = (
    *_LIST_OPTIONS["o"],
    *_IGNORED_SETTINGS,
    *DEFAULT_FORMATS,
    "bogofilter-dir",
    "unicode",
    "thresh-update",
    "user-config-file",
)
# Each switch is refused together with any of these others.
_CONFLICTS = {"s": "nSup", "n": "Nup", "S": "Nup", "N": "up", "b": "B"}
_YES = "yes", "y", "true", "t", "1", "on"


class Flags(NamedTuple):
    """A parsed command line, with the settings of the configuration files.

    Attributes:
        switches: Each switch's letter, as often as it was given.
        folder: The store's folder.
        cutoffs: The probabilities that separate spam, unsure and ham.
        formats: How to write a verdict.
        paths: The files and folders that follow -B.
        input: The file or folder of -I.
        output: The file of -O.
        force: Whether -O may replace any file.
        update_threshold: With -u, a mail whose probability is this near to 0 or 1 is not learnt.
        warnings: A sentence for each flag or setting that has no effect.
    """

    switches: str
    folder: str
    cutoffs: Cutoffs
    formats: Formats
    paths: list[str]
    input: str | None
    output: str | None
    force: bool
    update_threshold: float
    warnings: list[str]

    def has(self, letters: str) -> bool:
        """Return whether any of these switches is given."""
        return any(letter in self.switches for letter in letters)

    @property
    def registers(self) -> bool:
        """Whether mails are to be learnt or forgotten, and not classified."""
        return self.has("snSN")

    @property
    def takes_names(self) -> bool:
        """Whether the input names files, and is not itself mail."""
        return self.has("bB")


def parse_flags(arguments: list[str]) -> Flags:
    """Parse the arguments, and the configuration files whose settings they override."""
    switches, given, paths = _split(arguments)
    values = given
    if "h" not in switches and "V" not in switches:
        values = _configured(given, skip_defaults="C" in switches) | given
    if values.get("terse", "").lower() in _YES:
        switches += "t"
    if "syslog-tag" in given:
        switches += "l"
    for name in _IGNORED_NUMBERS:  # Even so, a value that is not a number is refused.
        _number(values, name, default=0, maximum=math.inf)

    folder = values.get("bogofilter-dir") or os.environ.get("BOGOFILTER_DIR") or "~/.bogofilter"
    cutoffs = _cutoffs(values)
    flags = Flags(
        switches=switches,
        folder=os.path.expanduser(folder),
        cutoffs=cutoffs,
        formats=formats_of(values, cutoffs.spam),
        paths=paths,
        input=given.get("input-file"),
        output=given.get("output-file") if "p" in switches else None,
        force="force" in given,
        update_threshold=_number(values, "thresh-update", default=0),
        warnings=_warnings(switches, values),
    )
    _check_combination(flags)
    return flags


def _split(arguments: list[str]) -> tuple[str, dict[str, str], list[str]]:
    """Return the switches' letters, the options' values by long name, and the other arguments."""
    options, others = _getopt(arguments)
    letter_of = {name: letter for letter, name in _SWITCHES.items()}
    switches = ""
    values: dict[str, str] = {}
    for option, value in options:
        name = option.lstrip("-")
        if name in _SWITCHES or name in letter_of:
            switches += letter_of.get(name, name)
        elif name in _LIST_OPTIONS:
            settings = _LIST_OPTIONS[name]
            parts = value.split(",")
            if len(parts) > len(settings):
                raise MinriskError(f"{option} takes at most {len(settings)} numbers.")
            values |= {setting: part for setting, part in zip(settings, parts) if part}
        else:
            long_name = _OPTIONS.get(name, name)
            if not value and long_name in _PATH_OPTIONS:
                raise MinriskError(f"{option} is given an empty name. Give a path.")
            values[long_name] = value
    return switches, values, others


def _getopt(arguments: list[str]) -> tuple[list[tuple[str, str]], list[str]]:
    """Return each option with its value, and the other arguments, as GNU getopt finds them."""
    short = "".join(_SWITCHES) + "".join(f"{letter}:" for letter in (*_OPTIONS, *_LIST_OPTIONS))
    long = ["force", *_SWITCHES.values()]
    long += [f"{name}=" for name in {*_OPTIONS.values(), *_SETTINGS}]
    separated = []
    for argument in arguments:
        if argument.startswith("--classify-files="):  # It takes its first file after the sign.
            separated += argument.split("=", 1)
        else:
            separated.append(argument)
    try:
        return getopt.gnu_getopt(separated, short, long)
    except getopt.GetoptError as error:
        cause = error.msg.replace("not recognized", "is not supported")
        raise MinriskError(f"The {cause}. See minrisk-bogofilter -h.") from error


def _configured(given: dict[str, str], *, skip_defaults: bool) -> dict[str, str]:
    """Return the settings of the file of -c, or else of the system's file and the user's."""
    if "config-file" in given:
        paths = [given["config-file"]]
    elif skip_defaults:
        paths = []
    else:
        user_file = os.path.expanduser(given.get("user-config-file", "~/.bogofilter.cf"))
        paths = [path for path in ("/etc/bogofilter.cf", user_file) if os.path.isfile(path)]

    is_file_given = "config-file" in given or "user-config-file" in given
    values: dict[str, str] = {}
    for path in paths:
        values |= _settings_in(path)
        # A file may name the user's file, which then takes the place of the usual one.
        named_file = os.path.expanduser(values.pop("user-config-file", ""))
        if named_file and not is_file_given:
            if os.path.isfile(named_file):
                values |= _settings_in(named_file)
            break
    return values


def _settings_in(path: str) -> dict[str, str]:
    """Return the settings of a configuration file, whose lines are `name = value # comment`."""
    try:
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as stream:
            lines = [line.partition("#")[0].strip() for line in stream]
    except OSError as error:
        raise MinriskError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    settings = {}
    for line_number, line in enumerate(lines, 1):
        if not line:
            continue
        key, _, value = line.replace("=", " ", 1).replace("\t", " ").partition(" ")
        name = key.lower().replace("_", "-")
        if name not in _SETTINGS and name != "terse":
            raise MinriskError(
                f"The setting {quote(key)} in line {line_number} of {path} is not supported. "
                "Remove it, or give -C."
            )
        settings[name] = value.strip()
    return settings


def _warnings(switches: str, values: dict[str, str]) -> list[str]:
    """Return a sentence for each flag or setting that has no effect."""
    ignored = [name for name in _IGNORED_SETTINGS if name in values]
    ignored += [name for letter, name in _IGNORED_SWITCHES.items() if letter in switches]
    if values.get("unicode", "yes").lower() not in _YES:
        ignored.append("unicode")
    warnings = [f"{name} tunes bogofilter's method, and has no effect on ours." for name in ignored]
    if "output-file" in values and "p" not in switches:
        warnings.append("-O has no effect without -p.")
    return warnings


def _number(values: dict[str, str], name: str, *, default: float, maximum: float = 1) -> float:
    """Return a setting as a number from 0 to `maximum`."""
    if name not in values:
        return default
    with suppress(ValueError):
        number = float(values[name])
        if 0 <= number <= maximum:
            return number
    wanted = "of at least 0" if maximum == math.inf else f"from 0 to {formatting.number(maximum)}"
    raise MinriskError(f"{name} is {quote(values[name])}. Give a number {wanted}.")


def _cutoffs(values: dict[str, str]) -> Cutoffs:
    """Return the given cut-offs, or else those of the default costs."""
    defaults = MailCosts().cutoffs()
    spam = _number(values, "spam-cutoff", default=defaults.spam)
    ham = _number(values, "ham-cutoff", default=min(defaults.ham, spam))
    if ham == 0:  # To bogofilter this means that no mail is unsure.
        ham = spam
    if ham > spam:
        raise MinriskError("ham-cutoff is above spam-cutoff. Give -o SPAM,HAM in that order.")
    return Cutoffs(spam, ham)


def _check_combination(flags: Flags) -> None:
    """Refuse flags and arguments that do not go together."""
    for first, others in _CONFLICTS.items():
        for second in others:
            if flags.has(first) and flags.has(second):
                raise MinriskError(f"-{first} and -{second} do not go together. Give one.")
    if flags.paths and not flags.has("B"):
        raise MinriskError(f"{quote(flags.paths[0])} is an extra argument. Name files after -B.")
    if flags.has("B") and (flags.input or not flags.paths):
        raise MinriskError("-B takes the names of files or folders, and no -I.")
