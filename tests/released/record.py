"""Record what a release promises: python -m tests.released.record. Never change a past record."""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import minrisk
from examples.make_loans import make_loans
from minrisk.cli.main import main
from tests.mail.letters import letter, letters, mbox
from tests.released.answers import record_answers
from tests.released.further_samples import record_further
from tests.released.surface import documented_words, surface

MODELS = {
    "auto": "--cost bad good 5 --reject-cost 0.6",
    "naive": "--model naive --kind income kernel --kind duration poisson --kind cards multinomial "
    "--kind loans multinomial --kind phone bernoulli --positive bad --min-recall 0.8",
    "tan": "--model tan --prior bad 0.1 --prior good 0.9",
    "lda": "--model lda --positive bad --beta 2",
    "qda": "--model qda --transform yeo-johnson",
    "card": "--model scorecard --positive bad --monotone duration up",
}
ODD_MAIL = """Subject: =?utf-8?q?Gro=C3=9Fer_casino?=
Content-Type: multipart/mixed; boundary=b

--b
Content-Type: text/html; name=a.html

<a href="http://deals.example">無料で賞金 &amp; prize</a>
--b--
""".encode()


def command(line: str) -> None:
    main(line.split(), standalone_mode=False)


def record_models(folder: Path) -> None:
    """Write a model file of each sort, some rows, and each model's predictions for them."""
    loans = make_loans(600)
    random = np.random.default_rng(0)
    bad = (loans["outcome"] == "bad").to_numpy()
    counts = {"cards": random.poisson(1 + bad), "loans": random.poisson(2 - bad)}
    loans = loans.with_columns(**counts, phone=(counts["cards"] % 2 == bad) * 1)
    # So that the default model has every sort of term: a category, a group and a mixture.
    angle = random.uniform(0, 6.3, 600)
    side = random.integers(2, size=600)
    radius = random.normal(2 + bad, 0.5)
    loans = loans.with_columns(
        east=(radius * np.cos(angle)).round(2),
        north=(radius * np.sin(angle)).round(2),
        branch=np.char.add("b", random.binomial(30, 0.4 + 0.1 * bad).astype(str)),
        side=np.where(side, "left", "right"),
        hand=np.where(side ^ bad ^ (random.random(600) < 0.25), "left", "right"),
    )
    loans.write_csv("loans.csv")
    loans[:40].with_columns(pl.col("housing").replace("family", "boat")).write_csv(
        folder / "rows.csv"
    )
    for name, flags in MODELS.items():
        command(f"train loans.csv --target outcome {flags} -o {name}.minrisk")
    counted = loans.select("cards", "loans", "phone")
    minrisk.BayesClassifier("multinomial").fit(counted, bad).save("counts.minrisk")
    minrisk.BayesClassifier().fit(loans.select("note", "branch"), bad).save("words.minrisk")
    more = loans.select("duration", "east", "north", "side", "outcome").sample(
        6000, with_replacement=True, seed=0
    )
    east, north = random.normal(size=(2, 6000)).round(2)
    outcome = np.where((np.sin(4 * east) * north > 0) ^ (random.random(6000) < 0.1), "bad", "good")
    more.with_columns(east=east, north=north, outcome=outcome).write_csv("more.csv")
    command("train more.csv --target outcome -o trees.minrisk")
    for name in *MODELS, "counts", "words", "trees":
        shutil.copy(f"{name}.minrisk", folder)
        main(
            [
                "predict",
                f"{name}.minrisk",
                str(folder / "rows.csv"),
                "-o",
                str(folder / f"{name}.csv"),
            ],
            standalone_mode=False,
        )


def record_mail(folder: Path) -> None:
    """Write a store with settled and pending counts, a mail learnt by its verdict, and words."""
    spam_filter = minrisk.MailFilter("store")
    learnt = [ODD_MAIL, *letters("spam", 14), *letters("ham", 13), letter("ham", 50)]
    spam_filter.learn(learnt[:15], "spam")
    spam_filter.learn(learnt[15:-1], "ham")
    spam_filter.filter(learnt[-1], learn=True)
    Path("words").write_text(".MSG_COUNT 30 30\ncasino 20 0\nsubj:patch 0 9\n")
    command("mail import words --store store")
    command("mail dump --store store -o dump.jsonl")
    for name in "store/mail.sqlite", "dump.jsonl":
        shutil.copyfile(name, folder / Path(name).name)
    (folder / "learnt.mbox").write_bytes(mbox(learnt))
    (folder / "fresh.mbox").write_bytes(
        mbox([ODD_MAIL + b"P.S.\n", letter("spam", 99), letter("ham", 99)])
    )
    verdicts = list(spam_filter.check_all(folder / "fresh.mbox"))
    (folder / "verdicts.json").write_text(json.dumps(verdicts) + "\n")


if __name__ == "__main__":
    release = Path(__file__).resolve().parent / minrisk.__version__
    release.mkdir()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        record_models(release)
        record_answers(release)
        record_mail(release)
        record_further(release / "further")
        (release / "surface.txt").write_text("\n".join(sorted(surface())) + "\n")
    words = documented_words(release.parents[2])
    (release / "documented.txt").write_text("\n".join(sorted(words)) + "\n")
