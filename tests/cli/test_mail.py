import os
import sys
from pathlib import Path

import pytest

from tests.mail.letters import call, letter, letters, mbox


@pytest.fixture
def boxes(run):
    for label in "spam", "ham":
        Path(label).write_bytes(mbox(letters(label, 40)))
        Path(f"{label}.eml").write_bytes(letter(label, 99))


def test_from_learning_to_a_backup(run, boxes):
    learnt = run("mail learn --spam spam spam.eml --store s --ham=ham --json")
    assert (learnt["spam"], learnt["ham"], learnt["learnt"]["spam"]["new"]) == (41, 40, 41)
    mails = run("mail check --store s ham.eml spam --explain --json")["mails"]
    assert [(m["mail"], m["label"]) for m in mails[:2]] == [("ham.eml", "ham"), ("spam:1", "spam")]
    assert mails[0]["clues"][0]["evidence"] < 0
    assert run("mail check --store s spam.eml --lost-ham-cost 1e12").stdout.startswith("unsure")
    assert run("mail forget --store s spam.eml ham.eml").stdout == "1 forgotten, 1 not known\n"
    run("mail dump --store s -o backup")
    assert run("mail restore --store t backup --json")["spam"] == 40
    assert (
        run("mail prune --store t --json")["features"]
        < run("mail stats --store s --json")["features"]
    )


def test_evaluate_counts_each_mail_once_and_learns_nothing(run, boxes, spam_filter):
    found = run("mail evaluate --spam spam spam --ham ham --report r.html --json")
    assert (found["rows"], found["lost_ham"], found["auc"]["value"]) == (80, 0, 1)
    assert "Ham lost: 0" in Path("r.html").read_text("utf-8")
    assert spam_filter.stats().spam == 25


def test_evaluate_does_not_judge_a_mail_by_itself(run):
    Path("a").write_bytes(mbox(letters("ham", 100)))
    Path("b").write_bytes(mbox(letters("ham", 100, 100)))
    assert run("mail evaluate --spam a --ham b --json")["auc"]["value"] < 0.65


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("learn --spam spam --ham none", "none does not exist"),
        ("learn --spam spam --ham spam", "as spam and as ham"),
        ("learn", "--spam PATH"),
        ("check spam", "no mail store"),
        ("evaluate --spam spam.eml --ham ham", "5 folds need 5"),
    ],
)
def test_mistakes_are_named_and_write_nothing(run, boxes, monkeypatch, line, cause):
    monkeypatch.setenv("MINRISK_MAIL_STORE", "s")
    assert cause in run(f"mail {line}", status=2).stderr
    assert not Path("s").exists()


@pytest.mark.parametrize(
    ("flags", "status", "verdict"),
    [
        ("", 0, b"X-Minrisk: Spam"),
        ("--lost-ham-cost=1e12 --unsure-cost 2", 0, b"X-Minrisk: Unsure"),
        ("--store nowhere", 0, b"X-Minrisk: Unsure"),
        ("--unsure-cost 0", 75, b"Subject"),
        ("--lern", 75, b""),
    ],
)
def test_filter_flags(spam_filter, tmp_path, flags, status, verdict):
    done = call(f"minrisk mail filter {flags}", mail=letter("spam", 99), cwd=tmp_path)
    assert (done.returncode, verdict in done.stdout) == (status, True)


@pytest.mark.skipif(sys.platform == "win32", reason="no preexec_fn")
def test_closed_standard_input_is_named(spam_filter):
    done = call("minrisk mail check", mail=None, preexec_fn=lambda: os.close(0))
    assert (done.returncode, b"pipe one in" in done.stderr) == (2, True)


def test_what_is_left_out_is_said(run, boxes):
    Path("folder/inner").mkdir(parents=True)
    assert "only folders" in run("mail learn --store s --ham folder", status=2).stderr
    Path("folder/a.eml").write_bytes(letter("ham", 0))
    Path("folder/index.db").write_bytes(b"\0\1")
    Path("empty").touch()
    result = run("mail learn --store s --ham folder empty")
    assert result.stdout.startswith("ham: 1 new")
    assert all(part in result.stderr for part in ("'index.db'", "holds no mail", "often unsure"))
    result = run("mail evaluate --spam spam folder --ham ham")
    assert result.stdout.startswith("79 mails in 5 folds")
    assert "among both" in result.stderr
    assert "Give both" in run("mail evaluate --spam spam", status=2).stderr


def test_one_mail_by_its_path(boxes, spam_filter):
    assert spam_filter.check(Path("spam.eml")).label == "spam"
    with pytest.raises(ValueError, match="several mails"):
        spam_filter.check(Path("spam"))
