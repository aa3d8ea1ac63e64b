"""The mail filter beside bogofilter, as commands: python benchmarks/mail.py [accuracy|speed]."""

import re
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from mail_corpus import corpus, second_splits, splits
from sklearn.metrics import log_loss, roc_auc_score
from timing import header, race, report

from minrisk import MailFilter

PROGRAMS = Path(sys.executable).parent
OURS, PEER = [PROGRAMS / "minrisk-bogofilter", "-C"], ["bogofilter", "-C"]
FILTERS = {
    "minrisk": OURS,
    "bogofilter": PEER,
    "bogofilter, pairs": [*PEER, "--multi-token-count=2"],
}


def write_mbox(path: Path, mails) -> None:
    quoted = (re.sub(rb"(?m)^(>*From )", rb">\1", mail.raw).rstrip(b"\n") for mail in mails)
    path.write_bytes(b"".join(b"From - Mon Jan  1 00:00:00 2001\n%b\n\n" % raw for raw in quoted))


def call(command: list, source: Path) -> str:
    with source.open("rb") as stream:
        done = subprocess.run(command, stdin=stream, capture_output=True)
    assert done.returncode in (0, 1, 2) and not done.stderr, done.stderr  # noqa: PT018
    return done.stdout.decode(errors="replace")


def learn(command: list, store: Path) -> None:
    shutil.rmtree(store, ignore_errors=True)
    store.mkdir()
    call([*command, "-d", store, "-M", "-s"], store.with_name("spam"))
    call([*command, "-d", store, "-M", "-n"], store.with_name("ham"))


def judge(command: list, store: Path, terse: str = "-T") -> list[str]:
    return call([*command, "-d", store, "-M", terse], store.with_name("test")).splitlines()


def lay_out(folder: Path, learnt, tested) -> None:
    write_mbox(folder / "spam", [mail for mail in learnt if mail.spam])
    write_mbox(folder / "ham", [mail for mail in learnt if not mail.spam])
    write_mbox(folder / "test", tested)


def accuracy(folder: Path, split: str, truth: np.ndarray) -> None:
    for name, command in FILTERS.items():
        learn(command, folder / "store")
        flagged = np.array([line[0] == "S" for line in judge(command, folder / "store")])
        p = np.array(judge(command, folder / "store", "-TT"), float)
        print(
            f"{split:<13}{name:<20}{100 * (1 - roc_auc_score(truth, p)):>10.3f}"
            f"{(flagged & ~truth).sum():>10}{(truth & ~flagged).sum():>13}"
            f"{log_loss(truth, p):>10.3f}"
        )


def stated_errors(folder: Path, mails) -> None:
    """Print the shares of missed and unsure spam that `stats` states, and those of later mail."""
    print(
        f"{'learnt':<8}{'later spam':>11}"
        f"{'missed: stated':>16}{'true':>7}{'unsure: stated':>16}{'true':>7}"
    )
    for share in 0.4, 0.5, 0.6, 0.7, 0.8:
        cut = int(share * len(mails))
        spam_filter = MailFilter(folder / f"oldest {share}")
        spam_filter.learn_sorted(
            spam=[mail.raw for mail in mails[:cut] if mail.spam],
            ham=[mail.raw for mail in mails[:cut] if not mail.spam],
        )
        stated = spam_filter.stats().expected
        later = [mail.raw for mail in mails[cut:] if mail.spam]
        labels = np.array([verdict.label for verdict in spam_filter.check_all(later)])
        print(
            f"{share:<8.0%}{len(later):>11}"
            f"{stated['missed_spam'] / stated['spam']:>16.1%}{np.mean(labels == 'ham'):>7.1%}"
            f"{stated['unsure_spam'] / stated['spam']:>16.1%}{np.mean(labels == 'unsure'):>7.1%}"
        )


def by_class_in_step(mails):
    """Return the mails so that each beginning has the same oldest share of the spam and the ham."""
    placed = []
    for is_spam in True, False:
        own = [mail for mail in mails if mail.spam == is_spam]
        placed += [(number / len(own), mail) for number, mail in enumerate(own)]
    return [mail for _, mail in sorted(placed)]


def speed(folder: Path, split: str, tested) -> None:
    ours, theirs = folder / "ours", folder / "theirs"
    report(f"{split}: learn", *race(lambda: learn(OURS, ours), lambda: learn(PEER, theirs)))
    report(f"{split}: -M", *race(lambda: judge(OURS, ours), lambda: judge(PEER, theirs)))
    (files := folder / split).mkdir()
    for number, mail in enumerate(tested):
        (files / str(number)).write_bytes(mail.raw)
    (folder / "names").write_text("".join(f"{path}\n" for path in files.iterdir()))
    for flags in ["-B", files], ["-b"]:
        commands = [*OURS, "-d", ours, "-T", *flags], [*PEER, "-d", theirs, "-T", *flags]
        report(
            f"{split}: {flags[0]}", *race(*(partial(call, c, folder / "names") for c in commands))
        )


def whole_corpus(folder: Path, mails) -> None:
    lay_out(folder, mails, [])
    store, one = folder / "store", folder / "one"
    learn(OURS, store)
    print(
        f"Store after {len(mails):,} mails: {(store / 'mail.sqlite').stat().st_size / 1e6:.0f} MB"
    )
    one.write_bytes(sorted((mail.raw for mail in mails), key=len)[len(mails) // 2])
    for name, command in {
        "minrisk mail filter": [PROGRAMS / "minrisk", "mail", "filter", "--store", store],
        "minrisk-bogofilter -u -e -p": [*OURS, "-d", store, "-u", "-e", "-p"],
    }.items():
        bare = [sys.executable, "-c", "pass"]
        seconds = race(lambda c=command: call(c, one), lambda b=bare: call(b, one), rounds=21)
        print(f"{name}: {seconds[0] * 1e3:.0f} ms, {seconds[0] / seconds[1]:.1f} Python starts")


if __name__ == "__main__":
    mails = corpus()
    with tempfile.TemporaryDirectory() as scratch:
        print(f"{'':<33}{'1 - AUC %':>10}{'ham lost':>10}{'spam missed':>13}{'log loss':>10}")
        every = splits(mails) | second_splits(mails, corpus("second"))
        for split, (learnt, tested) in every.items() if "speed" not in sys.argv else ():
            lay_out(Path(scratch), learnt, tested)
            accuracy(Path(scratch), split, np.array([mail.spam for mail in tested]))
        if "speed" not in sys.argv:
            stated_errors(Path(scratch, "first"), mails)
            stated_errors(Path(scratch, "csdmc"), by_class_in_step(every["to csdmc"][1]))
        if "accuracy" not in sys.argv:
            header()
            for split, (learnt, tested) in splits(mails).items():
                lay_out(Path(scratch), learnt, tested)
                speed(Path(scratch), split, tested)
            whole_corpus(Path(scratch), mails)
