"""How often 95% intervals hold the truth, and how wide they are: intervals.py [RUNS] [PART ...].

The parts are `independent`, `surveys`, `groups`, `priors`, `classes` and `large`. Each line is one
setting. It gives each figure's coverage in percent, and below it the interval's median width as a
multiple of the range in which the middle 95% of the estimates lie. The truth is the figure on a
huge sample.
"""

import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from statistics import NormalDist

import numpy as np
from scipy.special import expit, logit, softmax

import minrisk
from minrisk.evaluation.metrics.gains import saving

TRUTH_ROWS = 1_000_000
TARGET = 0.93
AREAS = 0.6, 0.85, 0.98
OVERCONFIDENCE = 3.0
PLAIN_FIGURES = (
    "precision recall specificity accuracy mcc cost auc ks average_precision npv kappa "
    "positive_likelihood_ratio negative_likelihood_ratio calibration_slope calibration_intercept "
    "observed_to_expected"
)


@dataclass
class Sample:
    """Labels, the probabilities of two classifiers, and the keywords that describe the design."""

    truth: np.ndarray
    scores: np.ndarray
    rival: np.ndarray
    amounts: np.ndarray
    threshold: float = 0.5
    design: dict = field(default_factory=dict)


@dataclass
class Setting:
    """`draw(random, size)` gives a sample, where `size` counts rows or groups."""

    name: str
    draw: Callable[..., Sample]
    size: int
    truth_size: int = TRUTH_ROWS


def shared(random, members, dependence: float):
    """Return standard normal noise, of whose variance the group holds the share `dependence`."""
    common = random.normal(size=members[-1] + 1)[members]
    return dependence**0.5 * common + (1 - dependence) ** 0.5 * random.normal(size=len(members))


def binormal(random, truth, noise, *, area, prior, sureness, signal=1.0) -> Sample:
    """Score the rows. `signal` is the share of the usual shift that each positive row gets."""
    shift = 2**0.5 * NormalDist().inv_cdf(area)
    evidence = noise + np.where(truth, shift * signal, 0.0)
    rival_evidence = evidence + random.normal(0, 0.6, len(truth))
    scores, rival = (
        expit(sureness * (shift * (each - shift / 2) + logit(prior)))
        for each in (evidence, rival_evidence)
    )
    amounts = random.lognormal(0, 1.25, len(truth))
    return Sample(truth, scores, rival, amounts, float(expit(sureness * logit(prior))))


def independent_rows(random, rows, *, prior, area, sureness, hidden=0.0) -> Sample:
    """The share `hidden` of the positives looks like any negative."""
    truth = random.random(rows) < prior
    signal = np.where(random.random(rows) < hidden, 0.0, 1.0)
    noise = random.normal(size=rows)
    return binormal(random, truth, noise, area=area, prior=prior, sureness=sureness, signal=signal)


def survey(random, rows, *, area, sureness, informative) -> Sample:
    """With informative weights, the heaviest rows are the hardest to classify."""
    truth = random.random(rows) < 0.3
    weights = random.lognormal(0, 1, rows)
    signal = np.where(weights > 4, 0.2, 1.0) if informative else 1.0
    noise = random.normal(size=rows)
    sample = binormal(random, truth, noise, area=area, prior=0.3, sureness=sureness, signal=signal)
    sample.design = {"sample_weight": weights, "survey_weights": True}
    return sample


def grouped_rows(random, groups, *, dependence, area, sureness) -> Sample:
    """Groups have log-normal sizes with a mean of about 8."""
    members = np.repeat(np.arange(groups), np.ceil(random.lognormal(1.6, 0.9, groups)).astype(int))
    truth = shared(random, members, dependence) < NormalDist().inv_cdf(0.3)
    noise = shared(random, members, dependence)
    sample = binormal(random, truth, noise, area=area, prior=0.3, sureness=sureness)
    sample.amounts = np.exp(1.25 * shared(random, members, dependence))
    sample.design = {"groups": members}
    return sample


def several_classes(random, rows, *, n_classes, shift, dependence=None) -> Sample:
    """The commonest class is four times as common as the rarest."""
    priors = np.geomspace(4, 1, n_classes)
    priors /= priors.sum()
    members = np.arange(rows) // 5
    truth = random.choice(n_classes, rows, p=priors)
    if dependence:
        truth = truth[members]
    noise = np.column_stack([shared(random, members, dependence or 0.0) for _ in priors])
    evidence = noise + shift * np.eye(n_classes)[truth]
    scores = softmax(shift * evidence + np.log(priors), axis=1)
    design = {"groups": members} if dependence else {}
    return Sample(truth, scores, scores, np.ones(rows), design=design)


def figures_of_classes(sample: Sample) -> dict:
    classes = range(sample.scores.shape[1])
    e = minrisk.evaluate(sample.truth, sample.scores, classes=classes, **sample.design)
    figures = {name: getattr(e, name) for name in ("accuracy", "mcc", "log_loss", "brier")}
    for mean in e.macro, e.weighted:
        figures[f"{mean.kind}_precision"] = mean.precision
        figures[f"{mean.kind}_recall"] = mean.recall
        figures[f"{mean.kind}_f"] = mean.f()
    return figures


def figures_of(sample: Sample) -> dict[str, tuple[float, float, float]]:
    """Return each defined figure's value and bounds. The saving is for a unit of weight."""
    if sample.scores.ndim == 2:
        return with_bounds(figures_of_classes(sample))
    truth = sample.truth.astype(int)
    flagged = (sample.scores >= sample.threshold).astype(int)
    rival_flagged = (sample.rival >= sample.threshold).astype(int)
    evaluate = partial(minrisk.evaluate, truth, sample.scores, flagged, **sample.design)
    compare = partial(minrisk.compare, truth, **sample.design)
    e = evaluate(costs={(1, 0): 5})
    by_row = evaluate(costs={(1, 0): "amount", (0, 1): 0.02}, data={"amount": sample.amounts})
    # A false alarm is dear here, so that flagging no row is always the best constant action.
    cautious = evaluate(costs={(1, 0): "amount", (0, 1): 5}, data={"amount": sample.amounts})
    figures = {name: getattr(e, name) for name in PLAIN_FIGURES.split()}
    figures |= {"f": e.f(), "macro_f": e.macro.f(), "log_loss": e.log_loss, "brier": e.brier}
    figures["net_benefit"] = e.net_benefit(0.2)
    figures["cost_by_row"] = by_row.cost
    figures["saving"] = saving(cautious)
    if "priors" not in sample.design:
        figures["auc_gap"] = compare(sample.scores, sample.rival).difference
        figures["accuracy_gap"] = compare(predicted_a=flagged, predicted_b=rival_flagged).difference
    found = with_bounds(figures)
    found["saving"] = tuple(np.array(found["saving"]) / e.matrix.sum())
    return found


def with_bounds(figures: dict) -> dict[str, tuple[float, float, float]]:
    defined = {name: each for name, each in figures.items() if not each.undefined}
    return {name: (each.value, each.low, each.high) for name, each in defined.items()}


def independent() -> Iterator[Setting]:
    for (positives, rows), area in product([(10, 500), (30, 100), (300, 1500)], AREAS):
        draw = partial(independent_rows, prior=positives / rows, area=area)
        name = f"{positives} of {rows}, AUC {area}"
        yield Setting(name, partial(draw, sureness=1.0), rows)
        if area == max(AREAS):
            yield Setting(f"{name}, too sure", partial(draw, sureness=OVERCONFIDENCE), rows)
            yield Setting(f"{name}, hidden", partial(draw, sureness=1.0, hidden=0.15), rows)


def surveys() -> Iterator[Setting]:
    for informative, (area, sureness) in product(
        [False, True], [(0.6, 1.0), (0.85, 1.0), (0.98, 1.0), (0.98, OVERCONFIDENCE)]
    ):
        name = f"AUC {area}, sureness {sureness:g}" + (", informative" if informative else "")
        draw = partial(survey, area=area, sureness=sureness, informative=informative)
        yield Setting(name, draw, 60)


def groups() -> Iterator[Setting]:
    for count, dependence, (area, sureness) in product(
        [30, 100, 500], [0.1, 0.5, 1.0], [(0.7, 1.0), (0.98, OVERCONFIDENCE)]
    ):
        draw = partial(grouped_rows, dependence=dependence, area=area, sureness=sureness)
        name = f"{count} groups, dependence {dependence}, AUC {area}"
        yield Setting(name, draw, count, TRUTH_ROWS // 4)


def priors() -> Iterator[Setting]:
    """Studies with three cases in ten, judged for a population with one in fifty."""

    def study(random, size, *, draw) -> Sample:
        sample = draw(random, size)
        sample.design["priors"] = {1: 0.02, 0: 0.98}
        return sample

    for rows, area in product([100, 1000], AREAS):
        draw = partial(independent_rows, prior=0.3, area=area, sureness=1.0)
        yield Setting(f"{rows} rows, AUC {area}", partial(study, draw=draw), rows)
    draw = partial(grouped_rows, dependence=0.5, area=0.85, sureness=1.0)
    yield Setting("100 groups", partial(study, draw=draw), 100, TRUTH_ROWS // 4)


def classes() -> Iterator[Setting]:
    for (n_classes, rows, dependence), shift in product(
        [(3, 70, None), (10, 200, None), (3, 300, 0.5)], [1.0, 3.5]
    ):
        draw = partial(several_classes, n_classes=n_classes, shift=shift, dependence=dependence)
        name = f"{n_classes} classes, {rows} rows, shift {shift}"
        yield Setting(name + (", groups" if dependence else ""), draw, rows)


def large() -> Iterator[Setting]:
    scoring = {"area": 0.85, "sureness": 1.0}
    yield Setting("10,000 rows", partial(independent_rows, prior=0.3, **scoring), 10_000)
    yield Setting("a survey of 10,000", partial(survey, informative=True, **scoring), 10_000)
    draw = partial(grouped_rows, dependence=0.5, **scoring)
    yield Setting("2,000 groups", draw, 2000, TRUTH_ROWS // 4)


def measure(setting: Setting, runs: int) -> dict[str, tuple[float, float]]:
    """Return each figure's coverage and relative width."""
    random = np.random.default_rng(0)
    truth = figures_of(setting.draw(random, setting.truth_size))
    found = defaultdict(list)
    for _ in range(runs):
        sample = setting.draw(random, setting.size)
        if sample.truth.min() == sample.truth.max():
            continue
        for name, estimate in figures_of(sample).items():
            found[name].append(estimate)
    results = {}
    for name, (true_value, _, _) in truth.items():
        if not found[name]:
            continue
        values, lows, highs = np.transpose(found[name])
        coverage = np.mean((lows <= true_value) & (true_value <= highs))
        spread = np.ptp(np.quantile(values, [0.025, 0.975]))
        results[name] = coverage, np.median(highs - lows) / spread if spread else np.inf
    return results


def report(settings: Iterator[Setting], runs: int) -> None:
    by_figure = defaultdict(list)
    for setting in settings:
        results = measure(setting, runs)
        if not by_figure:
            print("columns:", *results)
        print(f"{setting.name:<38}", *(f"{100 * held:5.1f}" for held, _ in results.values()))
        print(" " * 38, *(f"{width:5.2f}" for _, width in results.values()), flush=True)
        for name, result in results.items():
            by_figure[name].append(result)
    for name, results in by_figure.items():
        coverages, widths = np.transpose(results)
        print(
            f"{name:<20} least {coverages.min():.1%}, mean {coverages.mean():.1%}, "
            f"{np.sum(coverages < TARGET)} under {TARGET:.0%}, median width {np.median(widths):.2f}"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", minrisk.MinriskWarning)
    runs = int(sys.argv[1]) if sys.argv[1:] else 600
    for part in sys.argv[2:] or ["independent", "surveys", "groups", "priors", "classes", "large"]:
        print(f"\n{part}")
        report(globals()[part](), runs)
    print(f"The standard error of a coverage of 95% is {np.sqrt(0.05 * 0.95 / runs):.1%}.")
