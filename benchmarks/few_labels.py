"""How well 400 chosen labels judge a classifier: few_labels.py [simulated|real|further] [RUNS].

Each run draws a sample of a table whose labels are all known, and checks whether each interval
holds the table's own figure. A width is the mean over runs, divided by that of Wilson's interval
on a random sample of as many rows. `further` checks the other figures, and other ways to judge.
"""

import sys
import warnings
from collections import defaultdict

import numpy as np
from scipy.special import expit, logit
from scipy.stats import norm

import minrisk
from minrisk.evaluation.few_labels.sample_plan import plan_by_decisions, plan_by_scores
from minrisk.evaluation.few_labels.sample_sheet import STRATUM, WEIGHT, stratum_names

ROWS = 100_000
LABELS = 400
MAIN = ("precision", "recall", "prevalence")
FURTHER = (
    *MAIN,
    *("missed", "specificity", "npv", "accuracy", "mcc", "kappa", "cost", "auc", "ks"),
    *("average_precision", "log_loss", "brier", "positive_likelihood_ratio"),
    *("negative_likelihood_ratio", "calibration_slope", "calibration_intercept"),
    "observed_to_expected",
)
REAL = {
    "tables": ("adult", "bank_marketing", "magic"),
    "business": ("amazon", "card_default", "give_me_credit", "online_shoppers"),
}


def simulated(prevalence, distance=3.0, sureness=1.0, blind=0.0):
    """Two normal classes so far apart, of which the `blind` positives look like negatives."""
    random = np.random.default_rng(0)
    truth = random.random(ROWS) < prevalence
    evidence = random.normal(size=ROWS) + distance * (truth & (random.random(ROWS) >= blind))
    log_odds = distance * evidence - distance**2 / 2 + logit(prevalence)
    return truth, expit(sureness * log_odds)


def simulated_tables():
    for distance in 2.5, 3.0, 4.0:
        yield f"2%, distance {distance:g}", *simulated(0.02, distance)
        yield "  three times too sure", *simulated(0.02, distance, sureness=3)
        yield "  blind to 15%", *simulated(0.02, distance, blind=0.15)
    for prevalence in 0.005, 0.1, 0.4, 0.7, 0.98:
        yield f"{prevalence:.1%}, distance 3", *simulated(prevalence)
    yield "40%, distance 1", *simulated(0.4, 1.0)
    yield "40%, blind to 15%", *simulated(0.4, blind=0.15)


def real_tables():
    """Yield LightGBM's scores for the two thirds of each table that it did not learn.

    Each comes once as it is, and once with positives left out until they are 2% of the rows.
    """
    from lightgbm import LGBMClassifier
    from real_tables import data_folder, for_peers, read_table

    for suite, names in REAL.items():
        for name in names:
            X, y = read_table(data_folder() / suite / f"{name}.parquet")
            X = for_peers(X)
            truth = y == np.bincount(y).argmin()
            random = np.random.default_rng(0)
            is_learnt = random.random(len(y)) < 1 / 3
            model = LGBMClassifier(n_jobs=1, verbose=-1).fit(X[is_learnt], truth[is_learnt])
            scores = model.predict_proba(X[~is_learnt])[:, 1]
            truth = truth[~is_learnt]
            yield f"{name}, {truth.mean():.0%}", truth, scores
            kept_share = 0.02 / 0.98 * (1 - truth.mean()) / truth.mean()
            is_kept = ~truth | (random.random(len(truth)) < kept_share)
            scores = expit(logit(scores) + np.log(kept_share))[is_kept]
            # At 0.5 next to nothing would be flagged, so the odds are moved to flag 1% or more.
            shift = max(-logit(np.quantile(scores, 0.99)), 0)
            yield "  thinned to 2%", truth[is_kept], expit(logit(scores) + shift)


def samples(plan, runs, labels=LABELS):
    """Yield each sample's positions and columns. Planning once spares reading the table anew."""
    for seed in range(runs):
        drawn = plan.draw(labels, seed)
        names = np.array(stratum_names(drawn.sizes))[drawn.strata]
        yield drawn.positions, {STRATUM: names, WEIGHT: drawn.weights}


def random_widths(truth, is_flagged):
    """The mean widths of Wilson's intervals on random samples. Without any row, it is 1."""
    cells = np.bincount(2 * truth + is_flagged, minlength=4)
    random = np.random.default_rng(0)
    _, fp, fn, tp = random.multivariate_hypergeometric(cells, LABELS, 20_000).T
    z = norm.ppf(0.975)

    def width(hits, total):
        spread = hits * (total - hits) / np.maximum(total, 1)
        return np.mean(2 * z * np.sqrt(spread + z**2 / 4) / (total + z**2))

    return dict(zip(MAIN, [width(tp, tp + fp), width(tp, tp + fn), width(tp + fn, LABELS)]))


def judged(true_values, estimates_of_runs):
    """Return each figure's cover and mean width. An undefined figure spans all from 0 to 1."""
    covers, widths = defaultdict(list), defaultdict(list)
    for estimates in estimates_of_runs:
        for name, estimate in estimates.items():
            low, high = (0, 1) if estimate.undefined else (estimate.low, estimate.high)
            covers[name].append(low - 1e-12 <= true_values[name] <= high + 1e-12)
            widths[name].append(high - low)
    return {name: (np.mean(covers[name]), np.mean(widths[name])) for name in covers}


def figures(evaluation, names):
    return {name: getattr(evaluation, name) for name in names}


def main_figures(name, truth, scores, runs, plan=None):
    plan = plan or plan_by_scores(scores, 0.5, lower_is_positive=False)
    is_flagged = scores >= 0.5
    true_values = dict(
        zip(MAIN, [truth[is_flagged].mean(), is_flagged[truth].mean(), truth.mean()])
    )
    found = judged(
        true_values,
        (
            figures(minrisk.evaluate(truth[rows], scores[rows], positive=True, data=sheet), MAIN)
            for rows, sheet in samples(plan, runs)
        ),
    )
    at_random = random_widths(truth, is_flagged)
    covers = " ".join(f"{found[figure][0]:6.1%}" for figure in MAIN)
    widths = " ".join(f"{found[figure][1] / at_random[figure]:5.2f}" for figure in MAIN)
    print(f"{name:28} cover {covers}   width {widths}", flush=True)


def further_figures(name, truth, scores, runs):
    """Print the cover of every figure, and of the main ones in other uses of the sample."""
    random = np.random.default_rng(1)
    plan = plan_by_scores(scores, 0.5, lower_is_positive=False)
    segment = np.where(random.random(ROWS) < 0.2, "small", "large")
    other_scores = expit(logit(scores) + 2 * random.normal(size=ROWS))

    def estimates(rows, sheet):
        def evaluate(labels=truth[rows], given=scores, **options):
            return minrisk.evaluate(labels, given[rows], positive=True, data=sheet, **options)

        whole = evaluate()
        found = figures(whole, FURTHER) | {"f": whole.f()}
        uses = {
            "at 0.9": evaluate(threshold=0.9),
            "at 0.05": evaluate(threshold=0.05),
            "in a fifth": evaluate(by=segment[rows]).segments["small"],
            "of other scores": evaluate(given=other_scores),
            "half filled": evaluate([*truth[rows][:200], *[None] * 200]) if sheet else whole,
        }
        for use, evaluation in uses.items():
            found |= {f"{key} {use}": each for key, each in figures(evaluation, MAIN[:2]).items()}
        return found

    true_values = {key: each.value for key, each in estimates(slice(None), None).items()}
    found = judged(true_values, (estimates(*sample) for sample in samples(plan, runs)))
    print(name, *(f"{key} {cover:.0%}" for key, (cover, _) in found.items()), sep="; ")

    ratios = defaultdict(list)
    for rows, sheet in samples(plan, min(runs, 20)):
        first = minrisk.evaluate(truth[rows], scores[rows], positive=True, data=sheet)
        for key, more in first.labels_to_halve.items():
            ((rows, sheet),) = samples(plan, 1, LABELS + more)
            after = getattr(minrisk.evaluate(truth[rows], scores[rows], data=sheet), key)
            before = getattr(first, key)
            ratios[key].append((after.high - after.low) / (before.high - before.low))
    medians = (f"{key} {np.median(each):.2f}" for key, each in ratios.items())
    print("  Width after the labels that should halve it", *medians, sep="; ", flush=True)


def main(part="simulated", runs="1000"):
    warnings.simplefilter("ignore", minrisk.MinriskWarning)
    runs = int(runs)
    if part == "further":
        further_figures("2%, blind to 15%", *simulated(0.02, blind=0.15), runs)
        return
    print("Of precision, recall and prevalence:")
    for name, truth, scores in real_tables() if part == "real" else simulated_tables():
        main_figures(name, truth, scores, runs)
    if part == "simulated":
        truth, scores = simulated(0.02)
        by_rank = plan_by_scores(logit(scores), 0.0, lower_is_positive=False)
        main_figures("2%, by log-odds", truth, scores, runs, by_rank)
        by_decisions = plan_by_decisions((scores >= 0.5).astype(int))
        main_figures("2%, by decisions alone", truth, scores, runs, by_decisions)


if __name__ == "__main__":
    main(*sys.argv[1:])
