import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from tests.mail.letters import PROGRAMS, call, call_here, letter, letters, mbox

SPAM, HAM, ODD = letter("spam", 99), letter("ham", 99), b"X-Odd: zzz\n\nquux xyzzy\n"


@pytest.fixture(scope="module")
def word_list(tmp_path_factory):
    folder = tmp_path_factory.mktemp("word-list")
    for label, flag in ("spam", "-s"), ("ham", "-n"):
        assert not call(
            f"bogofilter -C {flag} -d", folder, mail=mbox(letters(label, 25))
        ).returncode
    return folder


@pytest.fixture
def peer(spam_filter, word_list, tmp_path, monkeypatch):
    """bogofilter's folder, after the same mails as ours; and files to classify."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(word_list, "peer")
    Path("box/new").mkdir(parents=True)
    Path("box/cur").mkdir()
    for name, mail in {"s": SPAM, "h": HAM, "box/new/1": SPAM, "two": mbox([HAM, SPAM])}.items():
        Path(name).write_bytes(mail)
    Path("two-state.cf").write_text("# two states\nham_cutoff = 0\nspam_cutoff=0.9\n")
    Path("formats.cf").write_text(
        "spamicity_tags = Yes, No, Maybe\nheader_format = %h: %c at %p of %o\n"
        "terse_format = %c %d\n"
        "spam_subject_tag = [SPAM]\n"
    )
    return "peer"


def shape(done):
    return done.returncode, re.sub(rb"\d[\d.]*(e-\d+)?", b"0", done.stdout)


SCENARIOS = [
    *[(flags, [SPAM, HAM, ODD]) for flags in ("", "-v", "-t", "-T", "-TT", "-p", "-e", "-u -e -p")],
    *[(flags, [ODD]) for flags in ("-c two-state.cf -T", "-C -o 0.05,0.01 -T", "-o ,0.7 -m 0.1")],
    *[(flags, [mbox([HAM, SPAM])]) for flags in ("-M -T", "-Mv", "-M -p", "-M", "-sv")],
    *[(flags, [HAM]) for flags in ("-s", "-n", "-S", "-N", "-Sn", "-Ns", "--register-spam")],
    *[(flags, [HAM]) for flags in ("-sn", "-su", "extra", "-c none", "-I none", "--unicode=yes")],
    *[(flags, [b""]) for flags in ("-T -B s h box", "-MT -B two", "-T -I s", "-T -I box")],
    ("-M", [b""]),
    ("--input-file=", [SPAM]),
    ("-T -b", [b"s\nh\n"]),
    ("-p", [b"X-Bogosity: Ham, tests=bogofilter\n" + SPAM]),
    ("-p --spam-header-name=X-Junk", [SPAM]),
    ("-d box -v", [SPAM]),
    *[(flags, [SPAM, ODD]) for flags in ("-c formats.cf -p", "-c formats.cf -t", "-p -e -k 4")],
]


@pytest.mark.parametrize(("flags", "mails"), SCENARIOS, ids=[flags for flags, _ in SCENARIOS])
def test_the_same_exit_code_and_output_shape(peer, flags, mails):
    for mail in mails:
        theirs = call(f"bogofilter -d {peer} {flags}", mail=mail)
        assert shape(call_here(f"{flags}", mail=mail)) == shape(theirs)


def test_a_word_list_is_a_start(peer, run):
    dump = call("bogoutil -d peer/wordlist.db").stdout
    assert not call("minrisk mail import --store new", mail=dump).returncode
    assert [call_here("-d new", mail=m).returncode for m in (SPAM, HAM)] == [0, 1]
    assert "word list" in run("mail check --store new --explain s").stdout
    assert "Line 1 of s" in run("mail import s", status=2).stderr


@pytest.mark.parametrize("flag", ["-R", "--db-verify=x", "--no-such"])
def test_a_flag_that_we_lack_is_refused_by_name(spam_filter, flag):
    done = call_here("-p -e", flag, mail=HAM)
    assert done.returncode == 3
    assert flag.partition("=")[0] in done.stderr.decode()


@pytest.mark.skipif(sys.platform == "win32", reason="no syslog")
def test_the_verdict_is_logged_and_the_output_stays_the_same(spam_filter):
    with mock.patch("syslog.openlog"), mock.patch("syslog.syslog") as log:
        logged = call_here("-l -p -e", mail=SPAM)
    assert (logged.returncode, logged.stdout) == (0, call_here("-p -e", mail=SPAM).stdout)
    assert log.call_args.args[0].startswith("X-Bogosity: Spam, spamicity=0.99")


def test_corrections_and_the_output_file(spam_filter, tmp_path):
    for flags, totals in ("-u", (25, 26)), ("-S", (25, 26)), ("-Ns", (26, 25)), ("-S", (25, 25)):
        call_here(f"{flags}", mail=HAM)
        assert (spam_filter.stats().spam, spam_filter.stats().ham) == totals
    assert call_here("-p -O", tmp_path / "out", mail=SPAM).stdout == b""
    assert b"\nX-Bogosity: Spam, tests=bogofilter, spamicity=" in (tmp_path / "out").read_bytes()


@pytest.mark.parametrize("lead", [b"\n\r\n", b"\xef\xbb\xbf"])
def test_an_mbox_passes_through_with_what_stands_before_it(spam_filter, lead):
    box = lead + mbox([SPAM, HAM])
    passed = call_here("-M -p", mail=box).stdout
    assert re.subn(rb"X-Bogosity:.*\n", b"", passed) == (box, 2)


def test_each_name_is_answered_before_the_next_is_read(spam_filter, tmp_path):
    (tmp_path / "s").write_bytes(SPAM)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": tmp_path, "bufsize": 0}
    with subprocess.Popen([PROGRAMS / "minrisk-bogofilter", "-T", "-b"], **pipes) as process:
        for _ in range(2):
            process.stdin.write(b"s\n")
            assert process.stdout.readline().startswith(b"s S 0.99")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no full device")
@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("minrisk mail filter --store nowhere", 0),
        ("minrisk-bogofilter -p -e -m 0.1", 0),
        ("minrisk mail filter --unsure-cost 0", 75),
    ],
)
def test_a_full_log_holds_up_no_mail(spam_filter, tmp_path, monkeypatch, command, status):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with Path("/dev/full").open("wb") as log:
        done = call(command, mail=HAM, stderr=log, cwd=tmp_path)
    assert (done.returncode, done.stdout[-20:]) == (status, HAM[-20:])


def test_a_word_list_that_is_not_used_is_pointed_out(peer):
    assert b"bogoutil -d" in call_here("-d peer -u -e -p", mail=SPAM).stderr


def test_many_names_get_the_answers_of_one_name_at_a_time(peer):
    names = b"s\nh\n"
    few, many = (call("minrisk-bogofilter -T -b", mail=names * times).stdout for times in (1, 30))
    assert many == few * 30


def test_a_broken_store_beside_a_word_list_passes_the_mail(peer):
    Path("peer/mail.sqlite").touch()
    done = call_here("-d peer -e -p", mail=SPAM)
    assert (done.returncode, done.stdout) == (3, SPAM)


def test_a_tag_makes_no_other_mail_of_one_without_subject_or_id(spam_filter):
    mail = re.sub(rb"(Subject|Message-ID).*\n", b"", SPAM)
    command = "-o 0.6 --spam-subject-tag=JUNK"
    tagged = call_here(f"{command} -u -e -p", mail=mail).stdout
    assert b"Subject: JUNK" in tagged
    call_here(f"{command} -Sn", mail=tagged)
    assert (spam_filter.stats().spam, spam_filter.stats().ham) == (25, 26)
