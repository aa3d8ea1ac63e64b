"""A fork needs a process without threads, so each test starts one."""

import pytest

from tests.support import fresh_python, needs_fork

pytestmark = needs_fork

SHARE = """
import os, tempfile
from minrisk.mail import sharing
from minrisk.mail.feature_keys import features_of
from minrisk.mail.message import parse

def refuse():
    raise OSError

{change}
mails, here = [parse(b"Subject: offer%d\\n\\nwords%d" % (n, n)) for n in range(100)], []
sharing.features_of = lambda mail: here.append(mail) or features_of(mail)
assert list(sharing.features_of_all(mails)) == list(map(features_of, mails))
print(len(here))
"""


@pytest.mark.parametrize(
    ("change", "done_here"),
    [
        ("", 20),
        ("vars(os).pop('memfd_create', None)", 20),
        ("tempfile.TemporaryFile = refuse", 100),
        ("tempfile.TemporaryFile = lambda: open('/dev/full', 'r+b')", 100),
        ("os.fork = refuse", 100),
    ],
)
def test_what_the_second_process_cannot_do_is_done_in_the_first(change, done_here):
    assert fresh_python(SHARE.format(change=change)) == str(done_here)
