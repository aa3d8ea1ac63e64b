"""`ImapAccount` and `minrisk mail imap`, against a real Dovecot."""

import email
import imaplib
import itertools
import json
import shutil
import socket
import threading
import uuid
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from minrisk import ImapAccount, MailFilter, MinriskError
from minrisk.cli.mail.imap_command import _show_retry
from minrisk.cli.main import main
from minrisk.mail.imap import account as accounts
from minrisk.mail.imap import server as servers
from minrisk.mail.imap.folders import Folder, find_layout
from minrisk.mail.imap.sorting import Sorter
from tests.mail.dovecot import PASSWORD, running_dovecot
from tests.mail.letters import letter, letters

external = pytest.mark.external
JUNK, BIN = "Спам", "Papierkorb"
SPAM, HAM, ODD = letter("spam", 99), letter("ham", 99), b"X-Odd: zzz\n\nquux xyzzy\n"


@pytest.fixture(scope="module")
def dovecot():
    with running_dovecot() as server:
        yield server


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    spam_filter = MailFilter(tmp_path_factory.mktemp("taught"))
    spam_filter.learn_sorted(spam=letters("spam", 25), ham=letters("ham", 25))
    return spam_filter.store


class User:
    """A new account, and its owner's mail program."""

    def __init__(self, dovecot, folder, taught=None):
        self.name = uuid.uuid4().hex
        self.url = f"imap://{self.name}@127.0.0.1:{dovecot.port}"
        self.client = dovecot.client(self.name)
        self.filter = MailFilter(folder / self.name)
        self.account = ImapAccount(self.url, self.filter, password=PASSWORD)
        if taught:
            shutil.copytree(taught, self.filter.store)
            self.account.sort()

    def add(self, folder, *mails, flags=()):
        for mail in mails:
            self.client.append(folder, mail, flags)

    def fetch(self, folder):
        self.client.select_folder(folder, readonly=True)
        found = self.client.fetch(self.client.search(), ["FLAGS", "BODY.PEEK[]"])
        return {
            uid: (each[b"BODY[]"].replace(b"\r\n", b"\n"), set(each[b"FLAGS"]) - {b"\\Recent"})
            for uid, each in found.items()
        }

    def mails(self, folder):
        return list(self.fetch(folder).values())

    def move(self, mail, source, target):
        uids = [uid for uid, (raw, _) in self.fetch(source).items() if raw == mail]
        self.client.select_folder(source)
        self.client.move(uids, target)

    def renumber(self, dovecot):
        validity = self.client.select_folder("INBOX")[b"UIDVALIDITY"]
        self.client.logout()
        maildir = dovecot.root / "home" / self.name / "Maildir"
        for pattern in "dovecot-uidlist", "dovecot*.index*":
            for file in list(maildir.rglob(pattern)):
                file.unlink()
        self.client = dovecot.client(self.name)
        assert self.client.select_folder("INBOX")[b"UIDVALIDITY"] != validity

    def totals(self):
        known = self.filter.learn_sorted()
        return known.spam, known.ham


@pytest.fixture
def user(dovecot, tmp_path, taught):
    user = User(dovecot, tmp_path, taught)
    yield user
    user.client.logout()


@pytest.fixture
def sent(monkeypatch):
    """What any client sends, which each test clears before the part that it looks at."""
    lines = []
    send = imaplib.IMAP4.send
    monkeypatch.setattr(
        imaplib.IMAP4, "send", lambda *given: (lines.append(given[1]), send(*given))
    )
    return lines


def lacking(monkeypatch, *names):
    """Make the filter's connections see a server without these capabilities."""

    class Client(servers.IMAPClient):
        def capabilities(self):
            return tuple(each for each in super().capabilities() if each.decode() not in names)

    monkeypatch.setattr(servers, "IMAPClient", Client)


@external
def test_the_first_run_learns_and_later_ones_sort(dovecot, tmp_path, sent, monkeypatch):
    monkeypatch.setattr(servers, "_UIDS_PER_SEARCH", 10)
    monkeypatch.setattr(servers, "_UIDS_PER_COMMAND", 7)
    monkeypatch.setattr(servers, "_MAX_BATCH_MAILS", 20)
    user = User(dovecot, tmp_path)
    user.add(JUNK, *letters("spam", 25))
    user.add("INBOX", *letters("ham", 25), flags=["\\Seen"])
    user.add("INBOX", letter("spam", 50))
    before = user.mails("INBOX"), user.mails(JUNK)
    steps = []
    first = user.account.sort(progress=lambda *step: steps.append(step))
    assert (first.is_first, first.learnt_spam, first.learnt_ham) == (True, 25, 25)
    assert steps == [(JUNK, 20, 25), (JUNK, 25, 25), ("INBOX", 20, 26), ("INBOX", 26, 26)]
    assert (user.mails("INBOX"), user.mails(JUNK)) == before

    answered = letter("spam", 51)
    user.add("INBOX", SPAM, HAM, ODD)
    user.add("INBOX", answered, flags=["\\Answered"])
    second = user.account.sort()
    assert (second.checked, second.filed, second.flagged) == (3, 1, 1)
    kept = [(HAM, set()), (ODD, {b"\\Flagged"}), (answered, {b"\\Answered"})]
    assert user.mails("INBOX") == before[0] + kept
    assert user.mails(JUNK) == [*before[1], (SPAM, set())]

    sent.clear()
    user.account.sort()
    assert b"EXAMINE" in b"".join(sent)
    assert b"FETCH" not in b"".join(sent)
    assert user.totals() == (25, 25)


@external
def test_moves_teach_and_the_bin_does_not(user):
    binned, archived = letters("spam", 2, start=60)
    user.add("INBOX", SPAM, HAM, binned, archived)
    assert user.account.sort().filed == 3
    for mail, source, target, totals in [
        (binned, JUNK, BIN, (25, 25)),
        (archived, JUNK, "Archive", (25, 26)),
        (archived, "Archive", "INBOX", (25, 26)),
        (SPAM, JUNK, "INBOX", (25, 27)),
        (HAM, "INBOX", JUNK, (26, 27)),
        (HAM, JUNK, "INBOX", (25, 28)),
    ]:
        user.move(mail, source, target)
        assert user.account.sort().filed == 0
        assert user.totals() == totals, (source, target)
    assert [raw for raw, _ in user.mails("INBOX")] == [archived, SPAM, HAM]


@external
def test_a_spam_that_is_sent_again_is_no_move_back(user):
    user.add("INBOX", SPAM)
    user.account.sort()
    user.move(SPAM, JUNK, BIN)
    user.add("INBOX", b"Received: again\n" + SPAM)
    assert user.account.sort().filed == 1
    assert user.totals() == (25, 25)


@external
def test_a_read_mail_that_no_pass_saw_in_junk_is_left_in_the_inbox(user):
    user.add(JUNK, SPAM, flags=["\\Seen"])
    user.move(SPAM, JUNK, "INBOX")
    assert user.account.sort().filed == 0


@external
def test_a_lesson_that_cannot_be_written_waits_and_stops_no_filing(user, monkeypatch):
    def refuse(*_):
        raise MinriskError("The disk is full.")

    rescued = letter("spam", 60)
    user.add("INBOX", rescued)
    user.account.sort()
    user.move(rescued, JUNK, "INBOX")
    user.add(JUNK, letter("spam", 61))
    user.add("INBOX", SPAM)
    with monkeypatch.context() as patch:
        patch.setattr(MailFilter, "learn", refuse)
        with pytest.warns(UserWarning, match="disk is full"):
            assert user.account.sort().filed == 1
    user.account.sort()
    assert user.totals() == (26, 26)
    assert user.mails("INBOX") == [(rescued, set())]


@external
def test_a_new_store_learns_the_account_again(user):
    user.add(JUNK, SPAM)
    user.account.sort()
    for file in Path(user.filter.store).iterdir():
        if not file.name.startswith("imap-"):
            file.unlink()
    assert user.account.sort().is_first
    assert user.totals() == (1, 0)


class Killed(BaseException):
    pass


@external
@pytest.mark.parametrize("missing", [(), ("MOVE",), ("MOVE", "UIDPLUS")])
def test_a_cut_after_any_command_loses_and_doubles_nothing(user, monkeypatch, missing):
    lacking(monkeypatch, *missing)
    user.add("INBOX", HAM, flags=["\\Deleted"])
    complete = imaplib.IMAP4._command_complete
    spams = []
    for cut in itertools.count(8):  # The commands before that only log in and read.
        spams.append(letter("spam", 100 + cut))
        user.add("INBOX", spams[-1])
        commands = itertools.count()

        def complete_or_die(*given, cut=cut, commands=commands):
            answer = complete(*given)
            if next(commands) == cut:
                raise Killed
            return answer

        with monkeypatch.context() as patch:
            patch.setattr(imaplib.IMAP4, "_command_complete", complete_or_die)
            try:
                user.account.sort()
                break
            except Killed:
                pass
        user.account.sort()
    assert cut > 10
    assert user.mails(JUNK) == [(spam, set()) for spam in spams]
    marked = [HAM, *spams] if "UIDPLUS" in missing else [HAM]
    assert user.mails("INBOX") == [(mail, {b"\\Deleted"}) for mail in marked]
    assert user.totals() == (25, 25)


@external
def test_a_mail_moved_back_just_after_a_cut_stays(user, monkeypatch):
    transfer = servers.Server.transfer

    def transfer_and_die(*given):
        transfer(*given)
        raise Killed

    user.add("INBOX", SPAM)
    with monkeypatch.context() as patch:
        patch.setattr(servers.Server, "transfer", transfer_and_die)
        with pytest.raises(Killed):
            user.account.sort()
    user.move(SPAM, JUNK, "INBOX")
    assert user.account.sort().learnt_ham == 1
    assert (user.mails("INBOX"), user.mails(JUNK)) == ([(SPAM, set())], [])


@external
@pytest.mark.parametrize("then", ["goes on", "is cut", "is cut and renumbered"])
def test_a_mail_that_leaves_before_it_is_filed_is_like_any_other(user, dovecot, monkeypatch, then):
    junked, returned = letters("spam", 2, start=60)
    carry_out_plans = Sorter._carry_out_plans

    def archive_first(sorter):
        user.move(junked, "INBOX", "Archive")
        user.move(returned, "INBOX", "Archive")
        if then != "goes on":
            raise Killed
        carry_out_plans(sorter)

    user.add("INBOX", junked, returned, SPAM)
    with monkeypatch.context() as patch, suppress(Killed):
        patch.setattr(Sorter, "_carry_out_plans", archive_first)
        user.account.sort()
    if then == "is cut and renumbered":
        user.renumber(dovecot)
    user.account.sort()
    assert user.totals() == (25, 25)

    user.move(junked, "Archive", JUNK)
    user.move(returned, "Archive", "INBOX")
    result = user.account.sort()
    assert (result.learnt_spam, result.learnt_ham, result.filed) == (1, 0, 0)
    assert (returned, set()) in user.mails("INBOX")


@external
def test_new_uids_teach_and_move_nothing(user, dovecot):
    rescued, fresh = letters("spam", 2, start=70)
    user.add("INBOX", SPAM, rescued, HAM)
    user.account.sort()
    user.move(rescued, JUNK, "INBOX")
    user.account.sort()
    user.renumber(dovecot)
    user.add("INBOX", fresh)
    result = user.account.sort()
    assert (result.checked, result.filed, user.totals()) == (1, 1, (25, 26))
    assert {raw for raw, _ in user.mails("INBOX")} == {HAM, rescued}


@external
def test_a_dry_run_changes_nothing(user):
    user.add("INBOX", SPAM, ODD)
    user.add(JUNK, letter("spam", 80))
    before = user.fetch("INBOX"), user.fetch(JUNK), user.totals()
    dry = user.account.sort(dry_run=True)
    assert (user.fetch("INBOX"), user.fetch(JUNK), user.totals()) == before
    assert (dry.filed, dry.flagged, dry.learnt_spam) == (1, 1, 1)
    spam, odd = dry.preview
    header = email.message_from_bytes(SPAM)
    assert (spam.label, spam.sender, spam.subject) == ("spam", header["From"], header["Subject"])
    assert (odd.label, odd.sender, odd.subject) == ("unsure", "", "")
    assert user.account.sort() == replace(dry, preview=())


@external
def test_a_dry_run_lists_the_mails_without_their_control_characters(user, monkeypatch, run):
    monkeypatch.setenv("MINRISK_IMAP_PASSWORD", PASSWORD)
    user.add("INBOX", HAM, SPAM.replace(b"Subject: ", b"Subject: =?utf-8?q?Hi=1B[2J=0D?= "))
    output = run("mail imap --dry-run", user.url, "--store", user.filter.store).stdout
    line, summary = output.splitlines()
    assert line.startswith("spam ")
    assert "@deals.example" in line
    assert "Hi" in line
    assert "[2J" in line
    assert line.isprintable()
    assert summary.startswith("Dry run: 2 new, 1 filed")


@external
@pytest.mark.parametrize("missing", [(), ("IDLE",)])
def test_watching_wakes_up_and_reconnects(user, monkeypatch, sent, missing):
    lacking(monkeypatch, *missing)
    monkeypatch.setattr(servers, "_POLL_SECONDS", 0.05)
    monkeypatch.setattr(servers, "_IDLE_SECONDS", 20)
    monkeypatch.setattr(accounts, "_FIRST_PAUSE_SECONDS", 0.01)
    sockets, pauses = [], []
    log_in = servers._log_in

    def log_in_unless_second(client, *given, **named):
        sockets.append(client.socket())
        if len(sockets) == 2:
            client.socket().shutdown(socket.SHUT_RDWR)
        log_in(client, *given, **named)

    monkeypatch.setattr(servers, "_log_in", log_in_unless_second)
    passes = user.account.watch(on_retry=lambda _, pause: pauses.append(pause))
    assert next(passes).checked == 0
    with pytest.raises(MinriskError, match="Another minrisk"):
        user.account.sort()
    delivery = threading.Timer(0.2, user.add, ["INBOX", SPAM])
    delivery.start()
    assert any(result.filed for result in itertools.islice(passes, 200))
    delivery.join()
    assert not missing or b" IDLE" not in b"".join(sent)
    sockets[0].shutdown(socket.SHUT_RDWR)
    user.add("INBOX", HAM)
    assert next(passes).checked == 1
    assert pauses == [0.01, 0.02]
    passes.close()


@external
def test_ctrl_c_while_idling_waits_for_no_answer(user, monkeypatch):
    sockets = []

    def interrupt(client, _):
        sockets.append(client.socket())
        raise KeyboardInterrupt

    monkeypatch.setattr(servers.IMAPClient, "idle_check", interrupt)
    closed_at_logout = []
    monkeypatch.setattr(
        servers.IMAPClient, "logout", lambda _: closed_at_logout.append(sockets[0].fileno() < 0)
    )
    with pytest.raises(KeyboardInterrupt):
        list(user.account.watch())
    assert closed_at_logout == [True]


@external
def test_the_command_verifies_tls_and_keeps_the_password(dovecot, tmp_path, monkeypatch):
    def run(*more, host="127.0.0.1"):
        url = f"imaps://ann@{host}:{dovecot.tls_port}"
        done = CliRunner().invoke(main, ["mail", "imap", url, "--store", str(tmp_path), *more])
        assert PASSWORD not in done.output
        return done

    monkeypatch.delenv("MINRISK_IMAP_PASSWORD", raising=False)
    assert "There is no password" in run().output
    assert "exited with 3" in run("--password-command", "exit 3").output
    monkeypatch.setenv("MINRISK_IMAP_PASSWORD", PASSWORD)
    assert "cannot be trusted" in run("--watch").output
    monkeypatch.setenv("SSL_CERT_FILE", str(dovecot.root / "cert.pem"))
    assert "cannot be trusted" in run(host="localhost").output
    stats = json.loads(run("--dry-run", "--json").stdout)["stats"]
    assert (stats["spam"], stats["store"]) == (0, str(tmp_path))
    assert "Nothing was stored" in run("--dry-run").output
    assert "The first run moves nothing" in run().output
    assert json.loads(run("--json").stdout)["junk"] == JUNK
    monkeypatch.setenv("MINRISK_IMAP_PASSWORD", "wrong")
    assert "0 new" in run("--password-command", f"echo {PASSWORD}").output
    assert "0 new" in run("--token-command", f"echo {PASSWORD}").output
    assert "refused the login" in run("--watch").output
    assert not any(PASSWORD.encode() in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("imap://ann@mail.example.org", "only on loopback"),
        ("imap://ann@127.0.0.1.example.org", "only on loopback"),
        ("imaps://ann:hunter2@mail.example.org", "holds a password"),
        ("imaps://ann:hunter2/@mail.example.org", "Write the account as"),
        ("imaps://mail.example.org", "Write the account as"),
        ("imaps://ann%0D%0A@mail.example.org", "Write the account as"),
        ("https://ann@mail.example.org", "Write the account as"),
    ],
)
def test_a_bad_url_is_refused_before_any_connection(url, message):
    with pytest.raises(MinriskError, match=message) as refusal:
        ImapAccount(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("refused", "argument", "flag"),
    [
        (lambda _: ImapAccount("imap://ann:pw@127.0.0.1"), "password=", "--password-command"),
        (lambda account: account._read_secret(), "password=", "--password-command"),
        (lambda _: find_layout([], junk=None, trash=None), "junk=", "--junk"),
        (lambda _: find_layout([], junk="INBOX", trash=None), "junk=", "--junk"),
    ],
)
def test_a_refusal_names_the_option_as_the_user_gives_it(
    refused, argument, flag, tmp_path, monkeypatch, capsys
):
    monkeypatch.delenv("MINRISK_IMAP_PASSWORD", raising=False)
    with pytest.raises(MinriskError, match=argument) as refusal:
        refused(ImapAccount("imap://ann@127.0.0.1", MailFilter(tmp_path)))
    assert "--" not in str(refusal.value)
    _show_retry(refusal.value, 1)
    assert flag in capsys.readouterr().err


def test_only_folders_of_wanted_mail_say_ham():
    def layout(*names, junk="Müll", trash=None):
        folders = [Folder(name, tuple(name.split("/")), frozenset()) for name in names]
        return find_layout(folders, junk=junk, trash=trash)

    names = "INBOX", "Müll", "Müll/Old", "Spam", "Korb", "Korb/Old", "Work"
    assert layout(*names).wanted == []
    assert layout(*names, trash="Korb").wanted == ["Work"]
    assert layout("Müll", "Deleted Items", "Work").wanted == ["Work"]
    for junk, message in (None, "junk="), ("inbox", "good mail"), ("Mull", "Did you mean 'Müll'"):
        with pytest.raises(MinriskError, match=message):
            layout(*names, junk=junk)
