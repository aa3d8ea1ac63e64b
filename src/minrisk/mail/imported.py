"""A bogofilter word list as a start. Its say fades as the filter learns mails of its own."""

import re
from collections.abc import Iterable

from minrisk.errors import MinriskError, quote
from minrisk.mail import score, store
from minrisk.mail.decoding import header_text
from minrisk.mail.features import LONGEST_FIELD, MOST_FIELDS, MOST_WORDS
from minrisk.mail.message import Message, unfolded
from minrisk.mail.mime import content_of

# A word list knows less of each mail than we do.
OWN_MAIL_WORTH = 10
SLOPE = 2.0
IDLE_TOKENS = 10
_TAGS = {
    b"subject": b"subj:",
    b"from": b"from:",
    b"to": b"to:",
    b"cc": b"to:",
    b"received": b"rcvd:",
    b"return-path": b"rtrn:",
}
_TOKEN = rb"[\w$\x80-\xff][\w.'\x80-\xff-]{1,28}[\w!\x80-\xff]"


def import_word_list(folder: str, lines: Iterable[bytes], name: str) -> score.Totals:
    """Take a `bogoutil -d` dump in the place of any earlier one."""
    rows = [_row(line, number, name) for number, line in enumerate(lines, 1) if line.strip()]
    totals = next((score.Totals(*row[1:]) for row in rows if row[0] == b".MSG_COUNT"), None)
    if totals is None:
        raise MinriskError(f"{name} has no .MSG_COUNT line. Make it with bogoutil -d wordlist.db.")
    with store.transaction(folder, write=True) as database:
        database.execute("DELETE FROM imported")
        tokens = (row for row in rows if not row[0].startswith(b"."))
        database.executemany("REPLACE INTO imported VALUES (?, ?, ?)", tokens)
        store.set_totals(database, totals, "imported")
    return totals


def _row(line: bytes, number: int, name: str) -> tuple[bytes, int, int]:
    cells = line.removeprefix(b"\xef\xbb\xbf").split()
    if len(cells) not in (3, 4) or not all(c.isdigit() and len(c) < 11 for c in cells[1:]):
        raise MinriskError(
            f"Line {number:,} of {name} is {quote(line.strip().decode(errors='replace'))}, not "
            "`token spam ham date`. Make the file with bogoutil -d wordlist.db."
        )
    return cells[0], int(cells[1]), int(cells[2])


def own_share(database: store.Database) -> float:
    """How much of the log-odds comes from the mails learnt here."""
    own, imported = (min(store.totals_of(database, source)) for source in ("learnt", "imported"))
    return own * OWN_MAIL_WORTH / (own * OWN_MAIL_WORTH + imported) if imported else 1.0


def evidence_of(database: store.Database, mail: Message) -> dict[bytes, float]:
    """What each token adds to the log-odds, were the word list all that is known."""
    totals = store.totals_of(database, "imported")
    weigh, query = score.weigher(totals), "SELECT spam, ham FROM imported WHERE token = ?"
    rows = ((token, database.execute(query, (token,)).fetchone()) for token in _tokens(mail))
    weights = {token: weigh(*row) for token, row in rows if row}
    scale = score.trust(totals) * SLOPE / (score.summed(weights.values())[1] + IDLE_TOKENS)
    return {token: scale * evidence for token, (evidence, _) in weights.items()}


def _tokens(mail: Message) -> list[bytes]:
    """Much as bogofilter splits a mail."""
    tokens = re.findall(_TOKEN, content_of(mail).text)[:MOST_WORDS]
    for field in unfolded(header_text(mail.head)).split(b"\n")[:MOST_FIELDS]:
        name, _, value = field[:LONGEST_FIELD].partition(b":")
        tag = _TAGS.get(name.lower())
        words = re.findall(_TOKEN, value if tag else name + b" " + value)
        tokens += [(tag or b"head:") + word for word in words]
    return sorted(set(tokens))
