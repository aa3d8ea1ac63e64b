"""Folders as mail programs leave them, and mail that is made to mislead."""

import bz2
import gzip
import lzma
import os
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from minrisk import MailFilter, MinriskError, MinriskWarning
from minrisk.mail import learning, store
from minrisk.mail.feature_keys import tokenize
from minrisk.mail.message import parse
from minrisk.mail.mime import content_of
from tests.mail.letters import call_here, letter, letters, mbox

ONE, TWO = letters("ham", 2)
HTML = b"Content-Type: text/html; charset=utf-8\n\n"


def folder_of(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return root


@pytest.mark.parametrize(
    "files",
    [
        {"cur/1:2,S": ONE, "cur/2:2,ST": TWO},
        {"1": ONE, ",2": TWO, "#3#": TWO, "4~": TWO},
        {"box": mbox([b"X-Mozilla-Status: 0001\n" + ONE, b"X-Mozilla-Status: 0009\n" + TWO])},
        {"box": mbox([ONE, b"X-Status: D\n" + TWO])},
    ],
    ids=["Maildir", "MH", "Thunderbird", "Mutt"],
)
def test_a_deleted_copy_teaches_nothing(tmp_path, files):
    spam_filter = MailFilter(tmp_path / "store")
    spam_filter.learn(TWO, "spam")
    with pytest.warns(MinriskWarning, match="marked as deleted"):
        spam_filter.learn(folder_of(tmp_path / "inbox", files), "ham")
    assert (spam_filter.stats().spam, spam_filter.stats().ham) == (1, 1)


def test_a_mail_in_both_folders_is_left_out(run):
    folder_of(Path(), {"junk": mbox([letter("spam", 0), TWO]), "inbox": mbox([ONE, TWO])})
    assert "both" in run("mail learn --store s --spam junk --ham inbox").stderr
    assert (MailFilter("s").stats().spam, MailFilter("s").stats().ham) == (1, 1)


@pytest.mark.parametrize("given_as", [list, iter])
def test_python_leaves_out_a_mail_of_both_classes_too(tmp_path, given_as):
    spam = given_as([letter("spam", 0), TWO])
    result = MailFilter(tmp_path).learn_sorted(spam=spam, ham=given_as([ONE, TWO]))
    assert (result.spam, result.ham, result.in_both, result.knows_enough) == (1, 1, 1, False)


def test_a_deleted_copy_among_listed_files_teaches_nothing(tmp_path):
    box = folder_of(tmp_path / "box", {"cur/1:2,S": ONE, "cur/2:2,ST": TWO})
    with pytest.warns(MinriskWarning, match="1 mail"):
        assert MailFilter(tmp_path).learn(sorted(box.glob("cur/*")), "ham").new == 1


def test_bad_paths_are_refused_before_anything_is_learnt(tmp_path):
    box = folder_of(tmp_path, {"box": mbox([ONE, TWO])}) / "box"
    spam_filter = MailFilter(tmp_path / "store")
    with pytest.raises(MinriskError, match="none does not exist"):
        spam_filter.learn_sorted(spam=tmp_path / "none", ham=box)
    with pytest.raises(MinriskError, match="as spam and as ham"):
        spam_filter.learn_sorted(spam=box, ham=[box])
    assert not (tmp_path / "store").exists()


def test_without_an_id_the_subject_tells_mails_apart(tmp_path):
    mails = [b"Subject: a\n\n", b"Subject: b\n\n", b"Received: by x\nSubject: b\n\n"]
    assert MailFilter(tmp_path).learn(mails, "ham").new == 2


@pytest.mark.parametrize(
    "senders",
    [(b"", b""), (b"a 10:00", b""), (b"", b"- Mon Jan 1 2001"), (b"a@b", b"-"), (b"me", b"me")],
)
def test_an_mbox_with_bare_separators(tmp_path, senders):
    (tmp_path / "box").write_bytes(
        b"From %b\n%b\nFrom %b\n%b\n" % (senders[0], ONE, senders[1], TWO)
    )
    assert MailFilter(tmp_path).learn(tmp_path / "box", "ham").new == 2


@pytest.mark.parametrize("packer", [gzip, bz2, lzma])
def test_a_compressed_mail_in_a_maildir_is_the_same_mail(tmp_path, packer):
    spam_filter = MailFilter(tmp_path / "store")
    spam_filter.learn(folder_of(tmp_path / "box", {"cur/1": packer.compress(ONE)}), "ham")
    assert spam_filter.forget(ONE).forgotten == 1


def test_registering_nothing_is_an_error(spam_filter, tmp_path):
    box = folder_of(tmp_path / "box", {"cur/1": gzip.compress(ONE)[:30]})
    assert call_here("-s -B", box).returncode == 3


@pytest.mark.parametrize(
    "body",
    [
        "che\u200bap pi\u00adlls",
        "che&#8203;ap pi&zwnj;lls",
        'cheap <div style="DISPLAY: none"><b>meeting</b> agenda</div>pills',
        "<style><!-- /* c */ div.x{display:none} --></style>cheap <div class=x>agenda</div>pills",
        '<div style="font-size:0"><p>meeting<br>agenda<b style="font-size:9pt">cheap pills</div>',
        'cheap <p style="max-height:0px;overflow:hidden">meeting<div>pills</div>',
        'cheap <i style="display:none;display:inline">pills</i>',
        "cheap <span hidden>meeting</span>pills",
        '<style>.a{visibility:hidden}</style>cheap <p class="a">meeting</p>pills',
    ],
)
def test_the_text_is_what_a_reader_sees(body):
    text = content_of(parse(HTML + body.encode())).text
    assert text.split(b"}")[-1].split() == [b"cheap", b"pills"]


@pytest.mark.parametrize(
    ("mail", "text"),
    [
        (b"Content-Type: text/plain; charset=windows-874\n\n\xa1\xa2", "กข"),
        (b"Content-Type: text/plain; charset=iso-8859-8-i\n\n\xe0\xe1", "אב"),
        (b"Content-Type: text/plain; charset*=us-ascii''koi8-r\n\n\xc4\xc1", "да"),
        (b"Content-Transfer-Encoding: base64 (so)\n\ncGlsbHM=", "pills"),
        (b"Content-Type: text/plain\nContent-Type: image/png\n\npills", "pills"),
        (
            b"Content-Type: multipart/digest; boundary*0=a; boundary*1=b\n\n--ab\n\n"
            b"Content-Transfer-Encoding: base64\n\ncGlsbHM=\n--ab--\n",
            "pills",
        ),
    ],
)
def test_rarer_mime(mail, text):
    assert text in content_of(parse(mail)).text.decode()


def test_a_mail_is_unlearnt_by_the_rules_that_learnt_it(tmp_path):
    raw = b"Subject: x\n" + HTML + "che\u200bap <p hidden>meeting</p>".encode()
    old = parse(raw)._replace(edition=1)
    assert tokenize(old) != tokenize(parse(raw))
    learning.learn(str(tmp_path), [old], is_spam=True)
    assert MailFilter(tmp_path).forget(raw).forgotten == 1
    assert MailFilter(tmp_path).stats().features == 0


@pytest.mark.parametrize(("size", "cause"), [(0, "empty"), (5000, "cut short|malformed")])
def test_an_empty_or_cut_store_is_reported(spam_filter, size, cause):
    os.truncate(Path(spam_filter.store, "mail.sqlite"), size)
    with pytest.raises(MinriskError, match=cause):
        spam_filter.check(ONE)


@pytest.mark.parametrize(("folder", "file"), [(0o2770, 0o660), (0o750, 0o640), (0o755, 0o600)])
def test_a_store_follows_a_shared_folder(tmp_path, folder, file):
    tmp_path.chmod(folder)
    MailFilter(tmp_path).learn(ONE, "ham")
    assert stat.S_IMODE((tmp_path / "mail.sqlite").stat().st_mode) == file


def test_delivery_goes_on_while_another_program_writes(spam_filter, monkeypatch):
    monkeypatch.setattr(store, "DELIVERY_TIMEOUT_SECONDS", 0.05)
    with closing(sqlite3.connect(Path(spam_filter.store, "mail.sqlite"))) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.warns(UserWarning, match="not learnt"):
            assert b"X-Minrisk: Spam" in spam_filter.filter(letter("spam", 99), learn=True)
