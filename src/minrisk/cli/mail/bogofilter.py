"""`minrisk-bogofilter`: the same filter behind bogofilter's flags, output and exit codes."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import tee
from typing import BinaryIO

from minrisk import __version__
from minrisk.cli.mail.bogofilter_flags import USAGE, Flags, parse_flags
from minrisk.cli.streams import complain, drop_output, tell, write_all
from minrisk.errors import MinriskError
from minrisk.mail import judging, learning, store
from minrisk.mail.features import features_of
from minrisk.mail.mailboxes import Found, mails_at, mails_in
from minrisk.mail.message import Message, parse
from minrisk.mail.stamping import stamped
from minrisk.runtime.collector import spare_the_collector
from minrisk.words import printable

EXIT_CODES, ERROR = {"spam": 0, "ham": 1, "unsure": 2}, 3
# Mail programs look for this line, and compare the number.
VERSION_LINES = f"bogofilter version 1.2.5\n    The interface of it, by minrisk {__version__}\n"


def main() -> None:
    spare_the_collector()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle threads would rule out forking
    try:
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except (Exception, KeyboardInterrupt) as error:  # Python's own exit code, 1, would mean ham
        complain(error)
        drop_output()
        status = ERROR
    sys.exit(status)


def run(arguments: list[str]) -> int:
    flags = parse_flags(arguments)
    if flags.has("hV"):
        sys.stdout.write(USAGE if flags.has("h") else VERSION_LINES)
        return 0
    for warning in flags.warnings:
        tell(f"Warning: {warning}")
    if flags.has("snSN"):
        _register(flags)
        return 0
    with _output(flags) as output:
        labels = [label for source in _sources(flags) for label in _classify(source, flags, output)]
    if flags.has("M") and not flags.has("bB") and not labels:  # 0 would call an empty mbox spam
        labels = ["unsure"]
    return 0 if flags.has("e") or not labels else EXIT_CODES[labels[-1]]


def _output(flags: Flags) -> AbstractContextManager[BinaryIO]:
    if flags.output is None:
        return nullcontext(sys.stdout.buffer)
    from minrisk.files import replacing

    return replacing(flags.output)


def _sources(flags: Flags) -> Iterator[Iterator[Found]]:
    """With -b, each answer comes before the next name is read: Claws Mail waits for it."""
    split = flags.has("MsnSN")
    if flags.has("b"):
        with open(flags.input, "rb") if flags.input else nullcontext(sys.stdin.buffer) as names:
            for line in names:
                if name := os.fsdecode(line.rstrip(b"\r\n")):
                    yield mails_at(name, split=split)
    elif paths := flags.objects or list(filter(None, [flags.input])):
        yield (found for path in paths for found in mails_at(path, split=split))
    else:
        yield mails_in(sys.stdin.buffer, "-", split=split)


def _register(flags: Flags) -> None:
    words = 0

    def mails() -> Iterator[Message]:
        nonlocal words
        for source in _sources(flags):
            for found in source:
                mail = parse(found.raw)
                words += len(features_of(mail).text_words) // 4 if flags.has("v") else 0
                yield mail

    store.ensure(flags.folder)
    if flags.has("sn"):  # learning moves a mail that is known as the other kind
        done = learning.learn(flags.folder, mails(), flags.has("s"))
    else:
        done = learning.forget(flags.folder, mails(), flags.has("S"))
    if flags.has("v"):
        total = sum(done)
        sys.stderr.write(f"# {words} words, {total} message{'s' * (total != 1)}\n")


def _classify(source: Iterator[Found], flags: Flags, output: BinaryIO) -> Iterator[str]:
    mails, ahead = tee(source)
    probabilities = _probabilities((parse(found.raw) for found in ahead), flags)
    for found in mails:
        try:
            probability = next(probabilities)
            label = flags.cutoffs.label(probability)
            if flags.has("u"):
                learning.learn_verdict(flags.folder, parse(found.raw), label)
        except Exception:
            if flags.has("p") and not flags.output:  # for a caller that ignores the exit code
                with suppress(OSError):
                    write_all(output, *(each.lead + each.raw for each in (found, *mails)))
            raise
        if flags.has("p"):
            value = _value(label, probability)
            write_all(output, found.lead, *stamped(found.raw, flags.header, value))
        elif flags.has("tTv"):
            write_all(output, _report(found, label, probability, flags))
        yield label


def _probabilities(mails: Iterator[Message], flags: Flags) -> Iterator[float]:
    if not store.exists(flags.folder):
        if not flags.has("u"):
            raise MinriskError(
                f"There is no mail store in {flags.folder}. Register spam with -s and ham with -n, "
                "or bring bogofilter's word list with `minrisk mail import`."
            )
        store.ensure(flags.folder)
    yield from judging.probabilities(flags.folder, mails)


def _value(label: str, probability: float) -> str:
    facts = f"tests=bogofilter, spamicity={probability:.6f}, version={__version__}"
    return f"{label.capitalize()}, {facts}"


def _report(found: Found, label: str, probability: float, flags: Flags) -> bytes:
    if flags.switches.count("T") > 1:
        lines = [f"{probability:.16f}"]
    elif flags.has("tT"):
        lines = [f"{label[0].upper()} {probability:{'.6g' if flags.has('T') else '.6f'}}"]
    else:
        lines = [f"{flags.header}: {_value(label, probability)}"]
    if flags.switches.count("v") > 1 and not flags.has("q"):
        from minrisk.mail.explanation import SHOWN_CLUES, explain

        clues = explain(flags.folder, parse(found.raw))[:SHOWN_CLUES]
        lines += [printable(f"  {c.evidence:+6.2f} {c.place:<16} {c.text}") for c in clues]
    named = flags.has("bB") or found.path not in ("-", flags.input)
    return (os.fsencode(found.path) + b" ") * named + "\n".join([*lines, ""]).encode()
