"""bogofilter's flags and configuration files. What we cannot honour is refused by name."""

import getopt
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from minrisk.cli.mail.bogofilter_formats import DEFAULTS, Formats, formats_of
from minrisk.errors import MinriskError, quote
from minrisk.mail import verdict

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
# Each letter's long name, as the usage pairs them. A word in capitals right after it is its value.
_SWITCHES = dict(re.findall(r"-(\w), --(\S+)(?:  |\n)", USAGE))
_VALUED = dict(re.findall(r"-(\w), --(\S+) [A-Z]", USAGE))
_LISTS = {"o": ("spam-cutoff", "ham-cutoff"), "m": ("min-dev", "robs", "robx")}
_IDLE_SWITCHES = {"D": "debug-to-stdout", "H": "no-header-tags", "U": "report-unsure"}
_SWITCHES |= _IDLE_SWITCHES
_IDLE_VALUED = {"k": "db-cachesize", "y": "timestamp-date", "x": "debug-flags"}
_VALUED |= _IDLE_VALUED
_OF_ITS_METHOD = (
    "block-on-subnets charset-default db-log-autoremove db-transaction log-update-format "
    "max-multi-token-len max-token-len min-token-len multi-token-count ns-esf sp-esf "
    "replace-nonascii-characters spam-header-place stats-in-header timestamp token-count "
    "token-count-max token-count-min wordlist"
)
_IDLE = (*_LISTS["m"], *_IDLE_VALUED.values(), *_OF_ITS_METHOD.split())
_SETTINGS = (*_LISTS["o"], *_IDLE, *DEFAULTS, "bogofilter-dir", "unicode", "thresh-update")
_SETTINGS += ("user-config-file",)
_YES = "yes", "y", "true", "t", "1", "on"
_PATHS = "input-file", "output-file", "bogofilter-dir", "config-file"


class Flags(NamedTuple):
    """A parsed command line.

    `switches` has each switch's letter as often as it was given.
    """

    switches: str
    folder: str
    cutoffs: verdict.Cutoffs
    formats: Formats
    objects: list[str]
    input: str | None
    output: str | None
    warnings: list[str]
    sure_within: float
    """With -u, a mail whose probability is this near to 0 or 1 is not learnt."""
    force: bool

    def has(self, letters: str) -> bool:
        return any(letter in self.switches for letter in letters)


def parse_flags(arguments: list[str]) -> Flags:
    switches, given, objects = _split(arguments)
    configured = {} if set("hV") & set(switches) else _configured(given, "C" in switches)
    values = configured | given
    switches += "t" * (values.get("terse", "").lower() in _YES) + "l" * ("syslog-tag" in given)
    for name in _LISTS["m"]:
        _share(values, name, 0, top=float("inf"))  # only to refuse what is no number
    idle = [name for name in _IDLE if name in values]
    idle += [name for letter, name in _IDLE_SWITCHES.items() if letter in switches]
    idle += ["unicode"] * (values.get("unicode", "yes").lower() not in _YES)
    warnings = [f"{name} tunes bogofilter's method, and has no effect on ours." for name in idle]
    if "output-file" in given and "p" not in switches:
        warnings.append("-O has no effect without -p.")
    folder = values.get("bogofilter-dir") or os.environ.get("BOGOFILTER_DIR") or "~/.bogofilter"
    folder, cutoffs = os.path.expanduser(folder), _cutoffs(values)
    source, output = given.get("input-file"), given.get("output-file") if "p" in switches else None
    flags = Flags(
        switches,
        folder,
        cutoffs,
        formats_of(values, cutoffs.spam),
        objects,
        source,
        output,
        warnings,
        _share(values, "thresh-update", 0),
        "force" in given,
    )
    _check_together(flags)
    return flags


def _split(arguments: list[str]) -> tuple[str, dict[str, str], list[str]]:
    short = "".join(_SWITCHES) + "".join(f"{letter}:" for letter in (*_VALUED, *_LISTS))
    long = ["force", *_SWITCHES.values(), *(f"{name}=" for name in {*_VALUED.values(), *_SETTINGS})]
    # bogofilter's --classify-files takes its first file after an equals sign.
    spread = []
    for each in arguments:
        spread += each.split("=", 1) if each.startswith("--classify-files=") else [each]
    try:
        options, objects = getopt.gnu_getopt(spread, short, long)
    except getopt.GetoptError as error:
        cause = error.msg.replace("not recognized", "is not supported")
        raise MinriskError(f"The {cause}. See minrisk-bogofilter -h.") from error
    letter_of = {name: letter for letter, name in _SWITCHES.items()}
    switches = ""
    values: dict[str, str] = {}
    for option, value in options:
        name = option.lstrip("-")
        if name in _SWITCHES or name in letter_of:
            switches += letter_of.get(name, name)
        elif name in _LISTS:
            if value.count(",") >= len(_LISTS[name]):
                raise MinriskError(f"{option} takes at most {len(_LISTS[name])} numbers.")
            values |= {key: part for key, part in zip(_LISTS[name], value.split(",")) if part}
        elif not value and _VALUED.get(name, name) in _PATHS:
            raise MinriskError(f"{option} is given an empty name. Give a path.")
        else:
            values[_VALUED.get(name, name)] = value
    return switches, values, objects


def _configured(given: dict[str, str], without_usual: bool) -> dict[str, str]:
    users = os.path.expanduser(given.get("user-config-file", "~/.bogofilter.cf"))
    usual = ["/etc/bogofilter.cf", users]
    paths = [] if without_usual else list(filter(os.path.isfile, usual))
    paths = [given["config-file"]] if "config-file" in given else paths
    values: dict[str, str] = {}
    for path in paths:
        values |= dict(_settings_in(path))
        if (own := values.pop("user-config-file", None)) and not any(
            name.endswith("config-file") for name in given
        ):
            own = os.path.expanduser(own)
            return values | dict(_settings_in(own) if os.path.isfile(own) else ())
    return values


def _settings_in(path: str) -> Iterator[tuple[str, str]]:
    try:
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as stream:
            lines = [line.partition("#")[0].strip() for line in stream]
    except OSError as error:
        raise MinriskError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    for number, line in enumerate(lines, 1):
        if line:
            key, _, value = line.replace("=", " ", 1).replace("\t", " ").partition(" ")
            if (name := key.lower().replace("_", "-")) not in (*_SETTINGS, "terse"):
                raise MinriskError(
                    f"The setting {quote(key)} in line {number} of {path} is not supported. "
                    "Remove it, or give -C."
                )
            yield name, value.strip()


def _share(values: dict[str, str], name: str, default: float, top: float = 1) -> float:
    if name not in values:
        return default
    with suppress(ValueError):
        if 0 <= (number := float(values[name])) <= top:
            return number
    wanted = "from 0 to 1" if top == 1 else "of at least 0"
    raise MinriskError(f"{name} is {quote(values[name])}. Give a number {wanted}.")


def _cutoffs(values: dict[str, str]) -> verdict.Cutoffs:
    usual = verdict.USUAL_CUTOFFS
    spam = _share(values, "spam-cutoff", usual.spam)
    ham = _share(values, "ham-cutoff", min(usual.ham, spam)) or spam  # 0 means two states
    if ham > spam:
        raise MinriskError("ham-cutoff is above spam-cutoff. Give -o SPAM,HAM in that order.")
    return verdict.Cutoffs(spam, ham)


def _check_together(flags: Flags) -> None:
    for first, others in {"s": "nSup", "n": "Nup", "S": "Nup", "N": "up", "b": "B"}.items():
        if flags.has(first) and (second := next(filter(flags.has, others), None)):
            raise MinriskError(f"-{first} and -{second} do not go together. Give one.")
    if flags.objects and not flags.has("B"):
        raise MinriskError(f"{quote(flags.objects[0])} is an extra argument. Name files after -B.")
    if flags.has("B") and (flags.input or not flags.objects):
        raise MinriskError("-B takes the names of files or folders, and no -I.")
