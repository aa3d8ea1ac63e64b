"""Made-up mails, and the installed commands."""

import io
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from minrisk.cli.mail import bogofilter

PROGRAMS = Path(sys.executable).parent
_COMMON = "the a to of and you for this with your on is we it now".split()  # noqa: SIM905
_TOPICS = {
    "spam": "cheap pills winner casino bonus discount mortgage prize guaranteed unsubscribe",
    "ham": "meeting patch review agenda thursday kernel draft budget minutes release",
}


def letter(label, number):
    draw = random.Random(f"{label}{number}")
    topic = _TOPICS[label].split()
    sender = f"{draw.choice(topic)}@{'deals.example' if label == 'spam' else 'work.example'}"
    body = " ".join(draw.choices(topic, k=12) + draw.choices(_COMMON, k=20))
    return (
        f"From: {sender}\nTo: me@home.example\nSubject: {' '.join(draw.sample(topic, 3))}\n"
        f"Message-ID: <{draw.getrandbits(60)}@example>\n\n{body} w{draw.getrandbits(30)}\n"
    ).encode()


def letters(label, count, start=0):
    return [letter(label, number) for number in range(start, start + count)]


def mbox(mails):
    return b"".join(b"From me Mon Jan  1 00:00:00 2001\n%b\n" % mail for mail in mails)


def call(line, *more, mail=b"", **options):
    program, *arguments = line.split()
    path = shutil.which(program, path=PROGRAMS) or needed(program)
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([path, *arguments, *map(str, more)], input=mail, timeout=100, **options)


def call_here(line, *more, mail=b""):
    """Run `minrisk-bogofilter` with these flags in this process, which spares starting Python."""
    arguments = ["minrisk-bogofilter", *line.split(), *map(str, more)]
    stdin = io.TextIOWrapper(io.BytesIO(mail))
    stdout, stderr = (io.TextIOWrapper(io.BytesIO(), write_through=True) for _ in range(2))
    with (
        mock.patch.multiple(sys, argv=arguments, stdin=stdin, stdout=stdout, stderr=stderr),
        mock.patch.dict(os.environ),
        pytest.raises(SystemExit) as ending,
    ):
        bogofilter.main()
    return subprocess.CompletedProcess(
        arguments, ending.value.code, stdout.buffer.getvalue(), stderr.buffer.getvalue()
    )


def needed(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")
