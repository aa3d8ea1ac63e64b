import io
import mailbox
import time
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from minrisk import MinriskError
from minrisk.mail import mailboxes
from minrisk.mail.charsets import as_utf8
from minrisk.mail.feature_keys import tokenize
from minrisk.mail.message import parse
from minrisk.mail.mime import content_of, header_text
from tests.mail.letters import letters, mbox


@pytest.mark.parametrize("encoding", ["base64", "quoted-printable", "8bit"])
@pytest.mark.parametrize(
    ("charset", "text", "words"),
    [
        ("iso-8859-1", "Schöne Preise", "schöne preise"),
        ("koi8-r", "Низкие цены", "низкие цены"),
        ("gb2312", "免费赠品", "免费 费赠 赠品"),
        ("iso-2022-jp", "無料です", "無料 料で です"),
    ],
)
def test_mail_written_by_the_standard_library(encoding, charset, text, words):
    inner = EmailMessage()
    inner.set_content(text, charset=charset, cte=encoding)
    inner.add_alternative("<p>a<b>b</b> &lt;c&gt;</p>", subtype="html")
    mail = EmailMessage()
    mail["Subject"] = text
    mail.set_content("first")
    mail.add_attachment(b"MZ secret", maintype="application", subtype="exe", filename="run.exe")
    mail.add_attachment(inner)
    found = tokenize(parse(mail.as_bytes()))
    assert b" ".join(found.words).decode() == f"first {words} ab c"
    assert b" ".join(dict(found.field_words)[b"subject"]).decode() == words
    assert {b"run", b"exe"} <= set(dict(found.markup_words)[b"<part>"])


@pytest.mark.parametrize("charset", ["", "utf-8", "us-ascii", "default", "zlib", "punycode", "a\0"])
@pytest.mark.parametrize("written", ["utf-8", "cp1252"])
def test_wrong_and_unknown_charsets(charset, written):
    assert as_utf8("Grüße €".encode(written), charset.encode()).decode() == "Grüße €"


def test_an_encoded_word_cannot_start_a_field():
    assert header_text(b"\nSubject: =?utf-8?q?a=0ATo:_b?=") == b"\nSubject: a To: b"


def test_text_is_found_under_thousands_of_parts():
    level = b"Content-Type: multipart/mixed; boundary=b%d\n\n--b%d\n"
    raw = b"".join(level % (n, n) for n in range(5000)) + b"\ndeep text\n"
    assert content_of(parse(raw)).text.split() == [b"deep", b"text"]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@given(chunk=st.integers(50, 400))
def test_an_mbox_splits_alike_in_any_chunks(line_end, chunk):
    mails = [mail + b"\nFrom here on\nNote: a body\n" for mail in letters("ham", 5)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mailboxes, "CHUNK_BYTES", chunk)
        found = list(mailboxes.mails_in(io.BytesIO(mbox(mails).replace(b"\n", line_end)), "box"))
    assert [parse(each.raw) for each in found] == [parse(mail) for mail in mails]


@pytest.mark.parametrize("kind", [mailbox.mbox, mailbox.Maildir, mailbox.MH])
def test_mailboxes_of_the_standard_library(kind, tmp_path):
    mails = [mail + b"From here\n" for mail in letters("ham", 3)]
    box = kind(tmp_path / "box")
    for mail in mails:
        box.add(mail)
    if kind is not mailbox.mbox:
        box.add_folder("Junk").add(b"Subject: other kind\n\n")
    box.close()
    found = mailboxes.mails_at(str(tmp_path / "box"))
    assert {parse(each.raw) for each in found} == set(map(parse, mails))


def test_a_packed_mailbox_is_not_taken_for_a_mail():
    with pytest.raises(MinriskError, match="Unpack it"):
        list(mailboxes.mails_in(io.BytesIO(b"\x1f\x8b\x08 more"), "box.gz"))


_MIXED = b"Content-Type: multipart/mixed; boundary=b\n\n"


def _long_names():
    names = (b"".join(b"=?c%dx%d?q??=" % (i, j) for j in range(3000)) for i in range(70))
    return _MIXED + b"".join(b'--b\nContent-Type: a/b; name="%b"\n\nx\n' % each for each in names)


@pytest.mark.parametrize(
    "make",
    [
        lambda: b"A: 1\nX-Spam" + b" " * 65_000 + b"\n\nx",
        lambda: _MIXED + b"--b\n" * 900_000,
        _long_names,
    ],
    ids=["field without a colon", "parts without a blank line", "charsets in file names"],
)
def test_odd_mail_is_read_quickly(make):
    raw, start = make(), time.process_time()
    tokenize(parse(raw))
    assert time.process_time() - start < 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "format other than mail's"),
        (mbox(letters("ham", 3)).replace(b"\n", b"\r"), "end in CR"),
        (letters("ham", 1)[0].replace(b"\n", b"\r"), "end in CR"),
    ],
    ids=["picture", "CR in an mbox", "CR in one mail"],
)
def test_what_would_be_misread_as_one_mail_is_refused(content, cause):
    with pytest.raises(MinriskError, match=cause):
        list(mailboxes.mails_in(io.BytesIO(content), "file"))
