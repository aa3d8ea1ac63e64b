"""Promises and notices on rows that come in groups: python benchmarks/groups.py [PART].

Groups have log-normal sizes, with a mean of about 8. `dependence` is the share of the variance,
in both a row's score and the cause of its label, that its group holds.
"""

import os
import sys
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

import minrisk

DEPENDENCES = 0.1, 0.5, 0.9, 1.0


def members_of(random, groups: int):
    return np.repeat(np.arange(groups), np.ceil(random.lognormal(1.6, 0.9, groups)).astype(int))


def shared(random, members, dependence: float):
    own, common = random.normal(size=len(members)), random.normal(size=members[-1] + 1)
    return dependence**0.5 * common[members] + (1 - dependence) ** 0.5 * own


def scored(random, groups: int, dependence: float):
    members = members_of(random, groups)
    signal, luck = (shared(random, members, dependence) for _ in range(2))
    return signal + 0.6 * luck > 0.4, expit(2.8 * (signal - 0.4)), members


def promises(runs: int = 1000) -> None:
    random = np.random.default_rng(0)
    curve = minrisk.evaluate(*scored(random, 500_000, 0)[:2]).curve
    print("groups, dependence, promise: missed, made; and missed when the groups are not given")
    for groups in 100, 500:
        for dependence in DEPENDENCES:
            for figure, target in ("precision", 0.7), ("precision", 0.9), ("recall", 0.8):
                reached, results = getattr(curve, figure), []
                for _ in range(runs):
                    y, scores, members = scored(random, groups, dependence)
                    for given in members, None:
                        goal = {f"min_{figure}": target, "groups": given}
                        cut = minrisk.choose_threshold(y, scores, **goal).threshold
                        at = curve.thresholds[::-1].searchsorted(cut or 0)
                        results += [
                            bool(cut) and reached[~min(at, len(reached) - 1)] < target,
                            bool(cut),
                        ]
                missed, made, unaware, _ = np.reshape(results, (-1, 4)).mean(axis=0)
                print(groups, dependence, figure, target, f"{missed:.1%} {made:.0%}; {unaware:.1%}")


def customers(random, groups: int, dependence: float, form: str) -> pl.DataFrame:
    """Six traits of the customer, one of which tells, and two columns that change."""
    members = members_of(random, groups)
    traits = random.normal(size=(6, groups)).round(0 if form == "coarse traits" else 3)[:, members]
    usage, calls = random.normal(size=len(members)), random.poisson(20, len(members))
    left = 0.6 * traits[0] + 0.4 * usage + shared(random, members, dependence) > 0.6
    columns = {f"trait_{j}": each for j, each in enumerate(traits)} if form != "name alone" else {}
    key = random.choice(10**7, groups, replace=False)[members]
    if form in ("name", "name alone", "number"):
        columns["customer"] = key if form == "number" else np.char.add("C", key.astype(str))
    return pl.DataFrame(columns | {"usage": usage, "calls": calls, "left": left})


def is_noticed(predictor) -> bool:
    return any(each.code in ("repeated-entity", "near-copies") for each in predictor.notices)


def notices(runs: int = 5) -> None:
    random, results = np.random.default_rng(0), []
    for form in "name", "number", "name alone", "fine traits", "coarse traits":
        for groups in 100, 400:
            for dependence in 0.1, 0.3, 0.5, 0.9, 1.0:
                for _ in range(runs):
                    predictor = minrisk.train(customers(random, groups, dependence, form), "left")
                    new = customers(random, 3000, dependence, form)
                    p = predictor.predict(new)["p_True"]
                    excess = predictor.evaluation.auc.value - roc_auc_score(new["left"], p)
                    prior = np.full(len(p), predictor.describe()["priors"][1])
                    loss = log_loss(new["left"], p) - log_loss(new["left"], prior)
                    results.append(
                        (form, groups, dependence, excess > 0.03, is_noticed(predictor), loss)
                    )
    names = "form", "groups", "dependence", "too high", "noticed", "loss over the prior's"
    table = pl.DataFrame(results, schema=names, orient="row")
    with pl.Config(tbl_rows=60):
        print(table.group_by(names[:3], maintain_order=True).mean())
    flattered = table.filter("too high")
    print(f"Noticed in {flattered['noticed'].sum()} of {len(flattered)} runs with too high an AUC.")


def real_tables() -> None:
    data = Path(os.environ["MINRISK_DATA"])
    for path in sorted([*data.glob("tables/*.parquet"), *data.glob("business/*.parquet")]):
        found = minrisk.train(path, "class").notices
        codes = "repeated-entity", "near-copies", "later-rows-worse"
        print(path.stem, *((each.code, each.columns) for each in found if each.code in codes))


def probabilities(runs: int = 10) -> None:
    random = np.random.default_rng(0)
    for rows, columns in (200, 10), (600, 60), (300, 200), (5000, 30):
        excess = []
        for _ in range(runs):
            X, y = random.normal(size=(rows + 9000, columns)), random.random(rows + 9000) < 0.4
            p = minrisk.BayesClassifier().fit(X[:rows], y[:rows]).predict_proba(X[rows:])
            excess.append(
                log_loss(y[rows:], p) - log_loss(y[rows:], np.full(9000, y[:rows].mean()))
            )
        print(f"noise, {rows} x {columns}: {np.mean(excess):.4f}, at most {max(excess):.4f}")
    for rows in 3000, 10_000, 200_000:
        ratios = []
        for _ in range(runs):
            X = random.integers(300, size=(rows + 30_000, 10))
            effects = random.normal(0, 0.3, (10, 300, 3))[np.arange(10), X].sum(axis=1)
            y = (effects + np.array([0, -1.5, -3.2]) + random.gumbel(size=effects.shape)).argmax(
                axis=1
            )
            model = minrisk.BayesClassifier("categorical").fit(X[:rows], y[:rows])
            ratios.append(model.predict_proba(X[rows:]).mean(axis=0) / model.class_prior_)
        worst = np.abs(np.array(ratios) - 1).max()
        print(f"{rows} rows: a class's mean probability is off by at most {worst:.1%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", minrisk.MinriskWarning)
    for part in sys.argv[1:] or ["promises", "notices", "real_tables", "probabilities"]:
        globals()[part]()
