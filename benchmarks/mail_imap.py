"""Time and peak memory of `mail imap` on a large account: python -m benchmarks.mail_imap [MAILS]

It needs Dovecot and MINRISK_DATA. The junk folder has the public corpus's spam. The inbox has its
ham over and over, each copy with 20 new words, so that the store grows as with real mail.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path

from imapclient.imap_utf7 import encode

from benchmarks.mail_corpus import corpus
from tests.mail.dovecot import PASSWORD, running_dovecot

USER = "anna"
JUNK = "Спам"


def varied(mails: list[bytes], count: int) -> Iterator[bytes]:
    """Yield so many different mails, which are made from these."""
    draws = random.Random(0)
    for number, mail in enumerate(islice(cycle(mails), count)):
        words = b" ".join(b"w%x" % draws.getrandbits(32) for _ in range(20))
        yield b"Message-ID: <%d@example.org>\n" % number + mail + words


def deliver(folder: Path, mails: Iterable[bytes]) -> None:
    """Put the mails into a Maildir folder, as already read."""
    for number, mail in enumerate(mails):
        (folder / "cur" / f"{number}.benchmark:2,S").write_bytes(mail)


def fill(count: int, maildir: Path) -> None:
    """Write the account's mails."""
    mails = corpus()
    deliver(maildir, varied([mail.raw for mail in mails if not mail.spam], count))
    deliver(maildir / f".{encode(JUNK).decode()}", (mail.raw for mail in mails if mail.spam))


def one_pass(port: int, store: str) -> str:
    """Run the command once, and return its time and peak memory."""
    account = f"imap://{USER}@127.0.0.1:{port}"
    command = [sys.executable, "-m", "minrisk", "mail", "imap", account, "--store", store]
    environment = os.environ | {"MINRISK_IMAP_PASSWORD": PASSWORD}
    start = time.perf_counter()
    process = subprocess.Popen(command, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1000:.0f} MB"


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 50_000
    with running_dovecot() as dovecot, tempfile.TemporaryDirectory() as store:
        with dovecot.client(USER) as client:  # Dovecot makes a folder when it is first opened.
            client.select_folder(JUNK)
            client.select_folder("INBOX")
        fill(count, dovecot.root / "home" / USER / "Maildir")
        print(f"The first pass over {count:,} mails: {one_pass(dovecot.port, store)}")
        print(f"A pass with nothing new: {one_pass(dovecot.port, store)}")
