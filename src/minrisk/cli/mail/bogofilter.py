"""`minrisk-bogofilter`: the same filter behind bogofilter's flags, output and exit codes."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import tee
from typing import BinaryIO

from minrisk import __version__
from minrisk.cli.mail.bogofilter_flags import USAGE, Flags, parse_flags
from minrisk.cli.mail.bogofilter_sources import sources_of
from minrisk.cli.streams import complain, drop_output, tell, write_all
from minrisk.errors import MinriskError
from minrisk.mail import judging, learning, score, store
from minrisk.mail.features import features_of
from minrisk.mail.mailboxes import Found, without_deleted
from minrisk.mail.message import Message, parse
from minrisk.mail.stamping import stamped, with_subject_tag, without_subject_tags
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
    if flags.has("Q"):
        sys.stdout.write(_settings(flags))
        return 0
    if flags.has("snSN"):
        _register(flags)
        return 0
    _tell_of_word_list(flags.folder)
    with _output(flags) as output:
        labels = [
            label for source in sources_of(flags, []) for label in _classify(source, flags, output)
        ]
    if flags.has("M") and not flags.has("bB") and not labels:  # 0 would call an empty mbox spam
        labels = ["unsure"]
    return 0 if flags.has("e") or not labels else EXIT_CODES[labels[-1]]


def _output(flags: Flags) -> AbstractContextManager[BinaryIO]:
    if flags.output is None:
        return nullcontext(sys.stdout.buffer)
    from minrisk.files.kinds import stamped_mail
    from minrisk.files.writing import replacing

    header = flags.formats.written("header-format", "ham", 0).partition(":")[0]
    # A file that is stamped in place loses nothing.
    in_place = flags.input is not None and os.path.realpath(flags.input) == os.path.realpath(
        flags.output
    )
    return replacing(flags.output, stamped_mail(header), force=flags.force or in_place)


def _settings(flags: Flags) -> str:
    cutoffs = {"ham_cutoff": flags.cutoffs.ham, "spam_cutoff": flags.cutoffs.spam}
    lines = [f"{name:<11} = {value:.6f}  # ({value:.2e})" for name, value in cutoffs.items()]
    others = {"thresh-update": f"{flags.sure_within:f}", "bogofilter-dir": flags.folder}
    lines += [f"{k:<17} = {v or repr('')}" for k, v in {**flags.formats.settings, **others}.items()]
    return "\n".join([f"# {VERSION_LINES.splitlines()[0]}", "", *lines, ""])


def _tell_of_word_list(folder: str) -> None:
    """bogofilter's own file cannot be read here, and without it hardly any mail is filtered."""
    paths = (
        os.path.join(folder, f"wordlist.{kind}") for kind in ("db", "tc", "kct", "lmdb", "qdbm")
    )
    if not (path := next(filter(os.path.isfile, paths), None)):
        return
    try:
        with store.transaction(folder, patience=0) as database:
            known = max(min(store.totals_of(database, own)) for own in ("learnt", "imported"))
    except MinriskError:  # it is reported later, once the mail can be passed through
        return
    if known < score.ENOUGH_MAILS:
        from shlex import quote

        tell(
            f"Warning: {path} is not used, so most mail is Unsure. Learn sorted mail, or run: "
            f"bogoutil -d {quote(path)} | minrisk mail import --store {quote(folder)}"
        )


def _parsed(found: Found, flags: Flags) -> Message:
    return parse(without_subject_tags(found.raw, map(flags.formats.subject_tag, EXIT_CODES)))


def _register(flags: Flags) -> None:
    words, skipped, deleted = 0, list[str](), list[Found]()

    def mails() -> Iterator[Message]:
        nonlocal words
        every = (found for source in sources_of(flags, skipped) for found in source)
        for found in without_deleted(every, deleted.append) if flags.has("sn") else every:
            mail = _parsed(found, flags)
            words += len(features_of(mail).text_words) // 4 if flags.has("v") else 0
            yield mail

    store.ensure(flags.folder)
    if flags.has("sn"):  # learning moves a mail that is known as the other kind
        done = learning.learn(flags.folder, mails(), flags.has("s"))
    else:
        done = learning.forget(flags.folder, mails(), flags.has("S"))
    if deleted:
        tell(f"Warning: Left out {len(deleted):,} mail(s) marked as deleted.")
    if skipped and not sum(done):
        raise MinriskError("No file could be read as mail, so nothing is registered.")
    if flags.has("l"):
        _log(f"register-{flags.switches.strip('lvbBM')}, {sum(done)} messages")
    if flags.has("v"):
        total = sum(done)
        sys.stderr.write(f"# {words} words, {total} message{'s' * (total != 1)}\n")


def _classify(source: Iterator[Found], flags: Flags, output: BinaryIO) -> Iterator[str]:
    mails, ahead = tee(source)
    probabilities = _probabilities((_parsed(found, flags) for found in ahead), flags)
    for found in mails:
        try:
            probability = next(probabilities)
            label = flags.cutoffs.label(probability)
            learns = flags.has("u") and min(probability, 1 - probability) >= flags.sure_within
            if learns and not learning.learn_verdict(flags.folder, _parsed(found, flags), label):
                tell(
                    "Warning: Another program is writing to the store, so this mail is not learnt."
                )
        except Exception:
            if flags.has("p") and not flags.output:  # for a caller that ignores the exit code
                with suppress(OSError):
                    write_all(output, *(each.lead + each.raw for each in (found, *mails)))
            raise
        if flags.has("p"):
            name, _, value = flags.formats.written("header-format", label, probability).partition(
                ":"
            )
            raw = with_subject_tag(found.raw, flags.formats.subject_tag(label))
            write_all(output, found.lead, *stamped(raw, name, value.strip()))
        elif flags.has("tTv"):
            write_all(output, _report(found, label, probability, flags))
        if flags.has("l"):
            _log(flags.formats.written("log-header-format", label, probability))
        yield label


def _probabilities(mails: Iterator[Message], flags: Flags) -> Iterator[float]:
    if not store.exists(flags.folder):
        if not flags.has("u"):
            raise MinriskError(
                f"There is no mail store in {flags.folder}. Register spam with -s and ham with -n, "
                "or bring bogofilter's word list with `minrisk mail import`."
            )
        store.ensure(flags.folder)
    is_batch = flags.has("MbB") and not flags.has("pu")
    patience = store.PATIENCE_SECONDS if is_batch else store.DELIVERY_SECONDS
    yield from judging.probabilities(flags.folder, mails, patience)


def _log(line: str) -> None:
    if sys.platform != "win32":
        import syslog

        syslog.openlog("bogofilter", syslog.LOG_PID, syslog.LOG_MAIL)
        syslog.syslog(printable(line))


def _report(found: Found, label: str, probability: float, flags: Flags) -> bytes:
    if flags.switches.count("T") > 1:
        lines = [f"{probability:.16f}"]
    elif flags.has("T"):
        lines = [f"{label[0].upper()} {probability:.6g}"]
    else:
        form = "terse-format" if flags.has("t") else "header-format"
        lines = [flags.formats.written(form, label, probability)]
    if flags.switches.count("v") > 1 and not flags.has("q"):
        from minrisk.mail.explanation import SHOWN_CLUES, explain

        clues = explain(flags.folder, _parsed(found, flags))[:SHOWN_CLUES]
        lines += [printable(f"  {c.evidence:+6.2f} {c.place:<16} {c.text}") for c in clues]
    named = flags.has("bB") or found.path not in ("-", flags.input)
    return (os.fsencode(found.path) + b" ") * named + "\n".join([*lines, ""]).encode()
