"""Stored files that need more than the table of loans: a log, an encoder, ratios, an account.

They are in each release's folder `further`, from 0.3.0 on.
"""

import pickle
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

import minrisk
from examples.make_orders import make_shop
from minrisk.mail.imap.journal import key_of, open_journal
from minrisk.models.meaning.encoder_files import find_encoder
from tests.models.meaning.toy_encoder import texts, write_encoder

FILED = b"Subject: A prize\r\n\r\nClaim it now.\r\n"
KEPT = b"Subject: Lunch\r\n\r\nAt noon?\r\n"


def decisions_of(predictor: minrisk.Predictor, folder: Path, name: str) -> pl.DataFrame:
    """Return the predictor's decisions on the rows that were stored with it."""
    joined = {"join": folder / "members.csv"} if name == "log" else {}
    return predictor.predict(folder / f"{name}_rows.csv", **joined)


def record_further(folder: Path) -> None:
    """Write each predictor as a file and as a pickle, with some rows and its decisions on them."""
    folder.mkdir()
    for name, train in {"log": _of_a_log, "meaning": _with_meaning, "ratios": _with_ratios}.items():
        predictor, rows = train(folder)
        predictor.save(folder / f"{name}.minrisk")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(predictor))
        rows.write_csv(folder / f"{name}_rows.csv")
        decisions_of(predictor, folder, name).write_csv(folder / f"{name}.csv")
    _write_journal(folder / "journal.sqlite")


def _of_a_log(folder: Path):
    orders, members = make_shop(200)
    members.write_csv(folder / "members.csv")
    history = minrisk.History(who="customer_id", when="date", horizon="90d")
    predictor = minrisk.train(orders, history=history, join=folder / "members.csv", positive="no")
    return predictor, orders


def _with_meaning(folder: Path):
    """The encoder is named without a path, so that the sample is the same on any machine."""
    write_encoder(folder / "encoder")
    write_encoder(Path("encoder"))
    encoder = msgspec.structs.replace(find_encoder("encoder"), name="encoder")
    predictor = minrisk.train(texts(15), "subject", meaning=encoder, kinds={"note": "text"})
    return predictor, texts(5, seed=1)


def _with_ratios(_folder: Path):
    random = np.random.default_rng(0)
    debt, pay = random.lognormal(8, 1.5, size=(2, 1500)).round()
    is_bad = (np.abs(np.log(debt / pay)) < 0.5) ^ (random.random(1500) < 0.05)
    table = pl.DataFrame({"debt": debt, "pay": pay, "outcome": np.where(is_bad, "bad", "good")})
    predictor = minrisk.train(table, "outcome", costs={("bad", "good"): "0.5*debt"})
    assert "debt / pay" in str(predictor.describe()) or "pay / debt" in str(predictor.describe())
    return predictor, table[:40]


def _write_journal(path: Path) -> None:
    """Write an account in which one mail was kept, and one is still to be filed."""
    with open_journal(path) as journal:
        journal.set_taught()
        journal.set_folder("inbox", "INBOX", 7)
        for uid, (mail, status) in enumerate([(KEPT, "kept"), (FILED, "filing")], 1):
            journal.add_copy("inbox", uid, key_of(mail), len(mail))
            journal.set_status(key_of(mail), status)
        journal.plan("file", key_of(FILED), 2)
        journal.commit()
