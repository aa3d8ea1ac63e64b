from email import message_from_bytes, policy
from email.message import EmailMessage

import pytest

from minrisk import MailFilter
from minrisk.mail import learning
from minrisk.mail.forwarded import attached_mails
from minrisk.mail.message import parse
from tests.mail.letters import letter, letters

SPAM = letters("spam", 3)


def wrapper(
    mails, *, note="See attached.", subject="Fwd: look", sender="ann@work.example", eml=False
):
    message = EmailMessage()
    message["From"], message["Subject"] = sender, subject
    message.set_content(note)
    for mail in mails:
        if eml:
            message.add_attachment(mail, "application", "octet-stream", filename="Mail.EML")
        else:
            message.add_attachment(message_from_bytes(mail, policy=policy.default))
    return message.as_bytes()


@pytest.mark.parametrize(
    "raw",
    [
        wrapper(SPAM),
        wrapper(SPAM, eml=True),
        wrapper(SPAM).replace(b"\n", b"\r\n"),
        wrapper([wrapper(SPAM[:2]), SPAM[2]], subject="Spam"),
        wrapper(SPAM, note="disclaimer " * 200),
    ],
    ids=["attached", "files", "CRLF", "twice", "signature"],
)
def test_the_attached_mails_are_found_as_they_were(raw):
    assert attached_mails(parse(raw)) == [parse(mail) for mail in SPAM]


@pytest.mark.parametrize(
    "raw",
    [
        wrapper([]),
        wrapper(SPAM, sender="MAILER-DAEMON@work.example"),
        wrapper(SPAM).replace(b"multipart/mixed", b"multipart/report"),
        wrapper(SPAM, subject="Offer", note="pills " * 60),
    ],
    ids=["nothing attached", "bounce", "report", "text of its own"],
)
def test_other_mail_is_no_wrapper(raw):
    assert attached_mails(parse(raw)) == []


def test_a_wrapper_teaches_moves_and_forgets_its_mails(tmp_path):
    direct, reported = MailFilter(tmp_path / "a"), MailFilter(tmp_path / "b")
    direct.learn(SPAM, "spam")
    raw = wrapper(SPAM)
    assert reported.learn(raw, "ham").new == 3
    assert reported.learn(raw, "spam").moved == 3
    assert reported.learn(SPAM, "spam").unchanged == 3
    assert reported.stats().features == direct.stats().features
    assert reported.forget(raw).forgotten == 3
    assert reported.stats().features == 0


@pytest.mark.parametrize("is_learnt_again", [False, True])
def test_a_wrapper_that_was_learnt_whole_can_be_forgotten(tmp_path, monkeypatch, is_learnt_again):
    spam_filter, raw = MailFilter(tmp_path), wrapper(SPAM)
    with monkeypatch.context() as patch:
        patch.setattr(learning, "unwrapped", lambda mail: [mail])
        assert spam_filter.learn(raw, "spam").new == 1
    if is_learnt_again:
        spam_filter.learn(raw, "spam")
        assert spam_filter.stats().spam == 3
    spam_filter.forget(raw)
    assert spam_filter.stats().features == 0


def test_a_wrapper_is_not_learnt_by_its_verdict(tmp_path):
    for raw in wrapper(SPAM), letter("spam", 9):
        learning.learn_verdict(str(tmp_path), parse(raw), "spam")
    assert MailFilter(tmp_path).stats().spam == 1
