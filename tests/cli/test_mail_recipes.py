"""The recipes of docs/mail-setup.md, as printed, in the real delivery programs."""

import imaplib
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from minrisk import MailFilter
from tests.mail.letters import PROGRAMS, letter, letters, needed

pytestmark = pytest.mark.external

PAGE = (Path(__file__).parents[2] / "docs" / "mail-setup.md").read_text("utf-8")
SPAM, HAM, ODD = letter("spam", 99), letter("ham", 99), b"X-Odd: zzz\n\nquux xyzzy\n"
FORGED = b"X-Minrisk: Spam,\n" + HAM


def printed(language):
    blocks = re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)
    return [block.replace("/usr/local/bin", str(PROGRAMS)) for block in blocks]


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A home with the store in its usual place, and no Maildir yet."""
    for name in "MINRISK_MAIL_STORE", "XDG_DATA_HOME", "BOGOFILTER_DIR":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for label in "spam", "ham":
        MailFilter().learn(letters(label, 25), label)
    return tmp_path


def deliver(command, *mails):
    return [subprocess.run(command, input=mail, timeout=60).returncode for mail in mails]


def filed(home):
    def unstamped(file):
        return re.sub(rb"X-(Minrisk|Bogosity):.*\n", b"", file.read_bytes()).strip() + b"\n"

    files = list(home.glob("**/new/*"))
    found = {str(file.parents[1].relative_to(home)): unstamped(file) for file in files}
    assert len(found) == len(files)
    return found


SORTED = {"Maildir": HAM, "Maildir/.Junk": SPAM, "Maildir/.Unsure": ODD}


def damage_store():
    Path(MailFilter().store, "mail.sqlite").write_text("damaged" * 999)


@pytest.mark.parametrize("program", ["procmail", "maildrop"])
def test_a_delivery_agent_sorts_and_defers(home, program):
    # Both take the home folder from the password file, which a test cannot change.
    (rc := home / "rc").write_text(f'HOME="{home}"\n' + printed(program)[0])
    rc.chmod(0o600)
    command = [needed(program), *["-m"] * (program == "procmail"), rc]
    assert deliver(command, SPAM, FORGED, ODD) == [0, 0, 0]
    damage_store()
    assert deliver(command, HAM) == [75]
    assert filed(home) == SORTED


def test_procmail_with_the_flags_of_bogofilter(home):
    recipe = printed("procmail")[0].replace("X-Minrisk", "X-Bogosity")
    command = f"minrisk-bogofilter -u -e -p -d {MailFilter().store}"
    (home / "rc").write_text(recipe.replace("minrisk mail filter --learn", command))
    procmail = [needed("procmail"), "-m", f"HOME={home}", home / "rc"]
    assert deliver(procmail, SPAM, b"X-Bogosity: Spam,\n" + HAM, ODD) == [0, 0, 0]
    assert filed(home) == SORTED


@pytest.fixture
def dovecot(home):
    """Gives the command of one of Dovecot's programs. They talk through pipes, with no server."""
    needed("sievec")
    (folder := home / "scripts").mkdir()
    names = "minrisk", "deliver.sieve", "spam.sieve", "ham.sieve"
    for name, text in zip(names, [printed("sh")[0], *printed("sieve")], strict=True):
        (folder / name).write_text(text)
    (folder / "minrisk").chmod(0o755)
    site = f"mail_location = maildir:~/Maildir\nbase_dir = {home}/run\nssl = no\n"
    site += f"log_path = {home}/log\npostmaster_address = me@home.example\n"
    settings = printed("dovecot")[0].replace("/etc/dovecot/minrisk", str(folder))
    (home / "conf").write_text(site + settings)
    # Dovecot runs no script for root, who therefore takes another number in a namespace.
    user = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
    if user and subprocess.run([needed("unshare"), *user[1:], "true"]).returncode:
        pytest.skip("Dovecot needs a user other than root")
    programs = next(filter(Path.exists, map(Path, ["/usr/lib/dovecot", "/usr/libexec/dovecot"])))
    return lambda name: [*user, "env", "USER=me", str(programs / name), "-c", str(home / "conf")]


def test_dovecot_sorts_and_keeps_mail_when_the_filter_fails(home, dovecot):
    assert deliver(dovecot("dovecot-lda"), SPAM, FORGED, ODD) == [0, 0, 0]
    assert filed(home) == SORTED
    next(home.glob("Maildir/new/*")).unlink()
    damage_store()
    assert deliver(dovecot("dovecot-lda"), HAM) == [0]
    assert filed(home) == SORTED


def test_dovecot_learns_from_moves_but_not_from_the_bin(home, dovecot):
    deliver(dovecot("dovecot-lda"), SPAM, HAM, ODD)
    imap = imaplib.IMAP4_stream(shlex.join(dovecot("imap")))
    imap.create("Trash")
    for source, target, totals in [
        ("Junk", "Trash", (26, 26)),
        ("INBOX", "Junk", (27, 25)),
        ("Junk", "INBOX", (26, 26)),
        ("Unsure", "Junk", (27, 26)),
        ("Junk", "Unsure", (27, 26)),
        ("Unsure", "INBOX", (26, 27)),
    ]:
        imap.select(source)
        assert imap.uid("MOVE", "1:*", target)[0] == "OK"
        stats = MailFilter().stats()
        assert (stats.spam, stats.ham) == totals, (source, target)
    imap.logout()
