import re
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from minrisk.mail.message import parse, stamped


def stamp(raw):
    return b"".join(stamped(raw, "X-V", "ours"))


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (b"", b"X-V: ours\n"),
        (b"A: 1\n", b"A: 1\nX-V: ours\n"),
        (b"A: 1\nB: 2\n 3", b"A: 1\nX-V: ours\nB: 2\n 3"),
        (b"\nbody", b"X-V: ours\n\nbody"),
        (b"From me\nA: 1\r\n\r\nX-V: b\0\r\n", b"From me\nA: 1\r\nX-V: ours\r\n\r\nX-V: b\0\r\n"),
        (b"X-V: 1\nA: 1\nx-v\t: 2\n\tmore\nX-VV: 3\n\n", b"A: 1\nX-VV: 3\nX-V: ours\n\n"),
        (b"A: 1\n\r\nX-V: forged\n\nX-V: b", b"A: 1\nX-V: ours\n\r\n\nX-V: b"),
    ],
)
def test_where_the_header_goes(raw, expected):
    assert stamp(raw) == expected


@given(st.lists(st.sampled_from([b"\n", b"\r\n", b"\r", b"A:", b" ", b"From ", b"\0", b"x"])))
def test_every_byte_passes(pieces):
    raw = b"".join(pieces)
    assert re.subn(rb"(?m)^X-V: ours\r?\n", b"", stamp(raw)) == (raw, 1)


def test_the_corpus_passes_and_stays_the_same_mail(data, spam_filter):
    with tarfile.open(data / "mail" / "spamassassin.tar.xz") as archive:
        files = (each for each in archive if each.isfile() and not each.name.endswith(".tsv"))
        mails = [archive.extractfile(each).read() for each in files]
    assert len(mails) == 6046
    for raw, verdict in zip(mails, spam_filter.check_all(mails), strict=True):
        out = b"".join(stamped(raw, "X-Minrisk", verdict.label))
        assert out.replace(f"X-Minrisk: {verdict.label}\n".encode(), b"") == raw
        assert out.index(b"\nX-Minrisk") < out.index(b"\n\n")
        assert parse(out) == parse(raw)
