"""Does `train` state true figures on rows that are related, unasked? design.py [PART] [RUNS]

Each scenario makes a training table with some structure that nobody declares, and new rows like
those that the model will meet. The parts are `undeclared`, `independent`, `streamed` and
`real_tables`. With a further argument, only the scenarios whose name has that text are run.
The variable MODEL chooses another model than the default one.
"""

import os
import sys
import tempfile
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from real_tables import data_folder
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import minrisk

MODEL = os.environ.get("MODEL", "auto")
NEW_ROWS = 20_000
FINDINGS = "repeated-entity", "near-copies", "exact-copies", "oversampled", "later-rows-worse"


def frame(x, y, **others) -> pl.DataFrame:
    columns = {f"x{j}": column for j, column in enumerate(x.T)}
    return pl.DataFrame(others | columns | {"y": np.where(y, "yes", "no")})


def plain(random, rows: int, width: int = 6, intercept: float = -0.4) -> pl.DataFrame:
    x = random.normal(size=(rows, width)).round(3)
    return frame(x, random.random(rows) < expit(intercept + 1.2 * x[:, 0] - 0.7 * x[:, 1]))


def customers(random, count: int, dependence: float, form: str) -> pl.DataFrame:
    """Customers have about eight rows each, and hold `dependence` of the label's noise."""
    owner = np.repeat(np.arange(count), np.ceil(random.lognormal(1.6, 0.9, count)).astype(int))
    traits = random.normal(size=(count, 6)).round(0 if form == "coarse traits" else 3)[owner]
    usage = random.normal(size=(len(owner), 2)).round(3)
    noise = dependence**0.5 * random.normal(size=count)[owner]
    noise += (1 - dependence) ** 0.5 * random.normal(size=len(owner))
    y = 0.6 * traits[:, 0] + 0.6 * usage[:, 0] + noise > 0.3
    ids = np.char.add("K", random.choice(10**8, count, replace=False).astype(str))[owner]
    named = {"named ID": {"customer_id": ids}, "plain ID": {"ref": ids}, "ID alone": {"ref": ids}}
    x = usage if form == "ID alone" else np.column_stack([traits, usage])
    return frame(x, y, **named.get(form, {}))


def entities(random, form: str, dependence: float):
    return customers(random, 250, dependence, form), customers(random, 4000, dependence, form), {}


def copies(random, share: float, noise: float):
    table = plain(random, 1200)
    repeated = table[random.integers(1200, size=int(share * 1200))]
    jitter = (pl.col(f"x{j}") + random.normal(0, noise, len(repeated)).round(3) for j in range(6))
    return pl.concat([table, repeated.with_columns(jitter)]), plain(random, NEW_ROWS), {}


def oversampled(random, times: float):
    table = plain(random, 2500, intercept=-1.8)
    rare = table.filter(y="yes")
    extra = rare[random.integers(len(rare), size=int((times - 1) * len(rare)))]
    return pl.concat([table, extra]), plain(random, NEW_ROWS, intercept=-1.8), {}


def dated(random, rows: int, start: float, end: float, form: str, strength: float) -> pl.DataFrame:
    t, x = random.uniform(start, end, rows), random.normal(size=(rows, 4)).round(3)
    turn = strength * t * np.pi / 2
    log_odds = {
        "turning": 2 * (x[:, 0] * np.cos(turn) + x[:, 1] * np.sin(turn)),
        "fading": 2 * x[:, 0] * (1 - strength * t),
        "rarer": 2 * x[:, 0] - 2 * strength * t,
    }[form]
    days = np.datetime64("2022-01-01") + (t * 730).astype(int)
    return frame(x, random.random(rows) < expit(log_odds), date=days)


def decay(random, form: str, strength: float):
    """The new rows are those of the four months after two years of training rows."""
    table = dated(random, 3000, 0, 1, form, strength)
    return table, dated(random, NEW_ROWS, 1, 7 / 6, form, strength), {}


def panel(random, stickiness: float, options: dict):
    """Each month's label says whether the customer buys within six months, so labels overlap.

    The new rows are the same customers', in the first month by which all labels are known.
    """
    count, months = 400, 18
    traits = random.normal(size=(count, 4)).round(3)
    rate = expit(-2.6 + 0.8 * traits[:, 0] + stickiness * random.normal(size=count))
    bought = random.random((count, months + 30)) < rate[:, None]

    def month(number: int) -> pl.DataFrame:
        visits = (random.normal(size=count) + 3 * rate).round(2)
        return frame(
            np.column_stack([traits, visits]),
            bought[:, number : number + 6].any(axis=1),
            customer_id=[f"C{k}" for k in range(count)],
            month=[f"{2022 + number // 12}-{number % 12 + 1:02}-01"] * count,
        )

    new = pl.concat(map(month, range(months + 5, months + 25))).with_columns(
        pl.col("month").str.to_date()
    )
    return pl.concat(map(month, range(months))), new, options


def scenarios() -> dict:
    found = {}
    for form in "named ID", "plain ID", "ID alone", "fine traits", "coarse traits":
        for dependence in 0.2, 0.5, 1.0:
            found[f"entities, {form}, {dependence}"] = partial(
                entities, form=form, dependence=dependence
            )
    for share, noise in (0.1, 0), (0.4, 0), (2, 0), (0.4, 0.03), (2, 0.03), (2, 0.1):
        found[f"copies, {share} more, noise {noise}"] = partial(copies, share=share, noise=noise)
    for times in 1.5, 3, 5:
        found[f"oversampled, {times} times"] = partial(oversampled, times=times)
    for form, strengths in ("turning", (0.3, 0.7, 1.5)), ("fading", (0.2, 0.4, 0.7)):
        for strength in strengths:
            found[f"decay, {form}, {strength}"] = partial(decay, form=form, strength=strength)
    for strength in 0.2, 0.6:
        found[f"decay, rarer, {strength}"] = partial(decay, form="rarer", strength=strength)
    declared = {
        "nothing": {},
        "time": {"time": "month"},
        "horizon": {"time": "month", "horizon": "6mo"},
    }
    for name, options in declared.items():
        for stickiness in 0, 1:
            found[f"panel, {name} declared, {stickiness}"] = partial(
                panel, stickiness=stickiness, options=options
            )
    return found


def finding(predictor) -> str:
    return "+".join(each.code for each in predictor.notices if each.code in FINDINGS) or "none"


def promise_outcome(table, new, options: dict, goal: str, target: float) -> str:
    try:
        predictor = minrisk.train(table, "y", model=MODEL, **options, **{goal: target})
    except minrisk.MinriskError:
        return "refused"
    flagged = predictor.predict(new)["prediction"].to_numpy() == "yes"
    positive = new["y"].to_numpy() == "yes"
    counted = flagged if goal == "min_precision" else positive
    return "kept" if (flagged & positive).sum() >= target * counted.sum() else "missed"


def undeclared(runs: int = 10, only: str = "") -> None:
    print("Scenario: stated less true AUC (its standard error); promises made, missed; findings")
    totals = Counter()
    for name, make in scenarios().items():
        if only not in name:
            continue
        gaps, outcomes, found = [], Counter(), Counter()
        for run in range(runs):
            table, new, options = make(np.random.default_rng(run))
            predictor = minrisk.train(table, "y", model=MODEL, **options)
            true = roc_auc_score(new["y"] == "yes", predictor.predict(new)["p_yes"])
            gaps.append(predictor.evaluation.auc.value - true)
            found[finding(predictor)] += 1
            share = (new["y"] == "yes").mean()
            goals = {"min_precision": round(share + 0.25 * (1 - share), 2), "min_recall": 0.7}
            outcomes.update(promise_outcome(table, new, options, *each) for each in goals.items())
        totals += outcomes
        made = 1 - outcomes["refused"] / outcomes.total()
        print(
            f"{name:<34}{np.mean(gaps):+.3f} ({np.std(gaps) / runs**0.5:.3f}){made:>6.0%}"
            f"{outcomes['missed'] / outcomes.total():>7.1%}  {dict(found)}",
            flush=True,
        )
    print(f"In all, {totals['missed']} of {totals.total()} promises asked for were missed.")


def independent_table(random) -> pl.DataFrame:
    """Independent rows, with the things that might be taken for structure."""
    rows = int(random.choice([100, 300, 1000, 3000, 10_000]))
    factors = random.normal(size=(rows, int(random.integers(2, 6))))
    width = int(random.integers(2, 15))
    noise = random.choice([0.05, 0.5, 2])
    x = factors @ random.normal(size=(factors.shape[1], width))
    x = (x + noise * random.normal(size=x.shape)).round(random.choice([0, 1, 3]))
    if random.random() < 0.25:  # a survey's answers
        x = np.clip(np.round(x / 2), -2, 2)
    log_odds = random.choice([0, 1, 3]) * factors[:, 0] + random.choice([0, -1, -3])
    log_odds += random.choice([0, 2]) * factors[:, 0] * factors[:, 1]
    others = {"row_id": np.arange(rows)} if random.random() < 0.5 else {}
    for name, levels in ("plan", 4), ("source", 25), ("zip", 300):
        if random.random() < 0.5:
            level = random.integers(levels, size=rows)
            values = ["".join(chr(97 + int(digit)) for digit in str(k)) for k in range(levels)]
            others[name] = np.array(range(10_000, 10_300) if name == "zip" else values)[level]
            log_odds += random.normal(0, 0.7, levels)[level]
    if random.random() < 0.6:
        day = random.integers(1095, size=rows)
        others["date"] = np.datetime64("2021-01-01") + day
        log_odds += random.choice([0, 0.5]) * (np.sin(2 * np.pi * day / 365) + (day % 7 < 2))
    y = random.random(rows) < expit(log_odds)
    y[:2] = True, False
    return frame(x, y, **others)


def independent(runs: int = 500) -> None:
    """The design is found before any fit, so the quickest model will do."""
    found = Counter()
    for run in range(runs):
        table = independent_table(np.random.default_rng(run))
        found[finding(minrisk.train(table, "y", model="naive"))] += 1
    print(f"The shuffled test stays in {found['none'] / runs:.1%} of {runs} runs: {dict(found)}")


def streamed() -> None:
    """Three million shuffled rows, of which a random sample holds hardly two of one customer."""
    random = np.random.default_rng(0)
    tables = {form: customers(random, 400_000, 0.7, form) for form in ("plain ID", "fine traits")}
    tables["independent"] = plain(random, 3_000_000)
    tables["copies"] = pl.concat(
        [tables["independent"][:2_500_000], tables["independent"][:500_000]]
    )
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables.items():
            table.sample(fraction=1, shuffle=True, seed=0).write_csv(path := Path(folder, "t.csv"))
            print(f"{name}: {finding(minrisk.train(path, 'y', model='naive'))}", flush=True)


def real_tables() -> None:
    folder = data_folder()
    targets = dict.fromkeys(sorted(folder.glob("[tbl]*/*.parquet")), "class")
    targets |= {
        folder / "files" / name: target
        for name, target in {
            "Telco-Customer-Churn.csv": "Churn",
            "titanic.csv": "Survived",
            "titanic3.xls": "survived",
            "Raisin_Dataset.xlsx": "Class",
            "winequality-red.csv": "quality",
            "berlin_unfaelle_2019_latin1.csv": "UKATEGORIE",
            "adult.data": "last",
            "horse-colic.data": "24",
            "hypothyroid.arff": "Class",
            "parkinsons.csv": "status",
            "sms-spam.tsv": "first",
        }.items()
    }
    for path, target in targets.items():
        notices = minrisk.train(path, target, model="naive").notices
        found = [
            (each.code, *each.columns[:5]) for each in notices if each.code in (*FINDINGS, "leak")
        ]
        print(path.name, *found, flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", minrisk.MinriskWarning)
    arguments = [int(each) if each.isdigit() else each for each in sys.argv[2:]]
    for part in sys.argv[1:2] or ["undeclared", "independent", "streamed", "real_tables"]:
        globals()[part](*arguments)
