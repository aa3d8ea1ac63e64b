"""Find out whether the link between the columns and the label changes over time.

The main test is Rao's score test. It fits one small logistic regression to all rows, and asks
whether letting its coefficients move with time would clearly improve it.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from minrisk.base.arrays import Array, Flags, Floats, logistic, ratio, relative_ranks
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.reading.relations import times_in
from minrisk.data.tables.groups import value_codes
from minrisk.data.tables.table import Strings, holds_dates
from minrisk.evaluation.metrics.ranking import area_under_curve
from minrisk.models.cross_validation import cross_validated_posterior, out_of_fold_posterior
from minrisk.models.fitting.fit import InMemory
from minrisk.models.fitting.make_plan import make_plan
from minrisk.models.fitting.splits import first_later_time
from minrisk.models.plans import Recipe
from minrisk.predictor.design import column_names
from minrisk.predictor.design.row_samples import RowSample

# These bound the time of the test: the columns of times that are tried, the largest classes that
# are each set against the rest, the sample, and the regressors in all and for one category.
_MOST_TIME_COLUMNS = 3
_MOST_CLASSES = 3
_MOST_ROWS = 30_000
_MOST_CELLS = 900_000
_MOST_REGRESSORS = 60
_MOST_LEVELS = 8

# A column orders the rows only if this share of them has a time.
_LEAST_FILLED_SHARE = 0.5
# The earlier rows and the later ones each need this many rows outside their commonest class.
_FEWEST_OF_A_CLASS = 15
# A change that has a smaller correlation with the residuals moves no figure, however sure it is.
_LEAST_CORRELATION = 0.02
# The classes' shares are compared between this many periods of equal size.
_PERIODS = 6
# From a span of this many days on, the seasons can be told from a trend.
_SEASONAL_DAYS = 550
# The most weeks in a year. A number that starts again only later counts days.
_WEEKS = 53
# The logistic regression's steps, and its penalty on the standardised coefficients.
_NEWTON_STEPS = 6
_RIDGE = 1.0

# In a column of at least this many levels, new levels may replace the old ones over time.
_MANY_LEVELS = 30
# Naive Bayes checks that on a sample of this many rows.
_MOST_RECOUNTED_ROWS = 5000
# It finds drift if a test by time lowers the AUC by this gap, beyond what chance explains.
_LEAST_AUC_GAP = 0.02


@dataclass(frozen=True, eq=False)
class TimeColumn:
    """A column that may order the rows.

    If it `may_be_a_cause`, as a season or a sign-up date may, a mere change in the classes' shares
    with it is not drift.
    """

    column: int
    dated: bool
    may_be_a_cause: bool


def time_columns(sample: RowSample) -> list[TimeColumn]:
    """Return the features that hold times, the likeliest to be the rows' own time first."""
    found = filter(None, (_as_time(sample, column) for column in sample.features))
    return sorted(found, key=lambda each: each.may_be_a_cause)[:_MOST_TIME_COLUMNS]


def _as_time(sample: RowSample, column: int) -> TimeColumn | None:
    """Return the column as a time, if its name and its cells allow that."""
    name = sample.name_of(column)
    cells = sample.table.column(column)
    dated = holds_dates(cells) or isinstance(cells, Strings)
    cycle = 0 if dated else column_names.cycle_of(name)
    if cycle is None or sample.kinds[column] == "text" or column_names.says_birth(name):
        return None
    times = times_in(cells)
    known = times[np.isfinite(times)]
    if len(known) < _LEAST_FILLED_SHARE * len(times) or not np.ptp(known):
        return None
    is_sorted = bool((np.diff(known) >= 0).all())
    is_cyclic = bool(cycle) and known.max() <= cycle
    # The day of the month, or the time of day as a fraction, says nothing of the order of the rows.
    if is_cyclic and not is_sorted and (cycle > _WEEKS or (known % 1).any()):
        return None
    may_be_a_cause = not is_sorted and (is_cyclic or column_names.says_attribute_date(name))
    return TimeColumn(column, dated=dated, may_be_a_cause=may_be_a_cause)


def drift_sample(sample: RowSample) -> RowSample:
    """Return as many of the rows as a quick test of drift can afford."""
    return sample.at_most(min(_MOST_ROWS, _MOST_CELLS // len(sample.kinds)))


def drift_p_value(sample: RowSample, times: Floats, time: TimeColumn) -> float:
    """Return the chance that later rows would differ this much from earlier ones without drift.

    `times` has each row's time.
    """
    rows = np.flatnonzero(np.isfinite(times))
    times = times[rows]
    kinds = tuple(IGNORE if j == time.column else kind for j, kind in enumerate(sample.kinds))
    sample = RowSample(sample.table[rows], sample.labels[rows], kinds)
    if not len(times) or not np.ptp(times):
        return 1.0
    is_later = times >= first_later_time(times)
    if not (outcomes := _testable_outcomes(sample, is_later)):
        return 1.0
    if _later_levels_tell_less(sample, times):
        return 0.0
    regressors = _regressors(sample, times, time.dated)
    groups = sample.labels.groups
    p_values = [_p_value(regressors, y, times, groups, time.may_be_a_cause) for y in outcomes]
    # Choosing the class that moves most has tried them all.
    return min(p_values) * (1 if len(outcomes) == 1 else sample.labels.n_classes)


def _testable_outcomes(sample: RowSample, is_later: Flags) -> list[Flags]:
    """Return some classes, each against the rest: the largest, and the one whose share moves most.

    There are none unless both periods have enough of two classes for a test by time.
    """
    codes = sample.labels.codes
    n_classes = sample.labels.n_classes
    earlier = np.bincount(codes[~is_later], minlength=n_classes)
    later = np.bincount(codes[is_later], minlength=n_classes)
    if min(side.sum() - side.max() for side in (earlier, later)) < _FEWEST_OF_A_CLASS:
        return []
    totals = earlier + later
    if np.count_nonzero(totals) == 2:
        return [codes == totals.argmax()]
    moves = ratio((later - is_later.mean() * totals) ** 2, totals)
    chosen = {*np.argsort(-totals, kind="stable")[:_MOST_CLASSES].tolist(), int(moves.argmax())}
    return [codes == code for code in sorted(chosen) if totals[code] >= 2 * _FEWEST_OF_A_CLASS]


@dataclass(frozen=True, eq=False)
class _Regressors:
    """The standardised regressors, each with shape [rows, regressors].

    The effect of the `features` may drift. The `seasons` only adjust for the month of the year.
    """

    features: Floats
    seasons: Floats


def _regressors(sample: RowSample, times: Floats, dated: bool) -> _Regressors:
    """Return indicators of the commonest levels, and the numbers' ranks with their squares."""
    columns: list[Array] = []
    for j in sample.features:
        cells = sample.table.column(j)
        if sample.kinds[j] == "text" or holds_dates(cells):
            continue
        if isinstance(cells, Strings):
            codes = value_codes(cells) + 1
            commonest = np.argsort(-np.bincount(codes), kind="stable")
            columns += [codes == code for code in commonest[1 : 1 + _MOST_LEVELS]]
        else:
            ranks = relative_ranks(cells) - 0.5
            columns += [ranks, ranks**2] if len(np.unique(ranks)) > 2 else [ranks]
    features = _standardised(np.array(columns, np.float64).reshape(-1, len(times)).T)
    seasons = np.zeros((len(times), 0))
    if dated and np.ptp(times) >= _SEASONAL_DAYS:
        months = times.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
        seasons = _standardised(np.asarray(months[:, None] == np.arange(1, 12), np.float64))
    return _Regressors(features, seasons)


def _standardised(x: Floats) -> Floats:
    """Return the columns of `x` that vary, each with mean 0 and standard deviation 1."""
    deviations = x.std(axis=0)
    varying = deviations > 1e-9
    return np.asarray((x - x.mean(axis=0))[:, varying] / deviations[varying])


def _p_value(
    regressors: _Regressors,
    outcome: Flags,
    times: Floats,
    groups: Array | None,
    ignores_class_shares: bool,
) -> float:
    """Return the chance of so much drift if there were none, over several kinds of drift."""
    telling = np.argsort(-np.abs(outcome @ regressors.features), kind="stable")
    features = regressors.features[:, telling[:_MOST_REGRESSORS]]
    ranks = relative_ranks(times)
    trend = (ranks - 0.5)[:, None]
    periods = _standardised((ranks * _PERIODS).astype(int)[:, None] == np.arange(_PERIODS))
    allowed = [regressors.seasons, periods, trend] if ignores_class_shares else [regressors.seasons]
    x = np.column_stack([features, *allowed, np.ones(len(times))])
    coefficients = _logistic_regression(x, outcome)
    evidence = features @ coefficients[: features.shape[1]]
    # Each kind of drift is a set of regressors that the fit lacks.
    alternatives = [trend * evidence[:, None], trend * features]
    if not ignores_class_shares:
        alternatives += [trend, periods]
    scores = [
        _scores(x, coefficients, outcome, added, groups) for added in alternatives if added.size
    ]
    least_score = _LEAST_CORRELATION * math.sqrt(len(times))
    p_values = [_least_p_value(z) for z in scores if np.abs(z).max() >= least_score]
    return min(p_values, default=1.0) * len(alternatives)


def _logistic_regression(x: Floats, outcome: Flags) -> Floats:
    """Return the coefficients of a ridge logistic regression, found by Newton's method."""
    coefficients = np.zeros(x.shape[1])
    for _ in range(_NEWTON_STEPS):
        p = logistic(x @ coefficients)
        gradient = (outcome - p) @ x - _RIDGE * coefficients
        coefficients += np.linalg.solve(_hessian(x, p), gradient)
    return coefficients


def _hessian(x: Floats, p: Floats) -> Floats:
    """Return the Hessian of the penalised log loss, where the rows have the probabilities `p`."""
    return np.asarray((x.T * (p * (1 - p))) @ x + _RIDGE * np.eye(x.shape[1]))


def _scores(
    x: Floats, coefficients: Floats, outcome: Flags, added: Floats, groups: Array | None
) -> Floats:
    """Return the score statistic of each added regressor, with a variance that counts groups."""
    p = logistic(x @ coefficients)
    explained = x @ np.linalg.solve(_hessian(x, p), x.T @ (added * (p * (1 - p))[:, None]))
    terms = (added - explained) * (outcome - p)[:, None]
    if groups is not None:
        members = np.unique(groups, return_inverse=True)[1]
        terms = np.column_stack([np.bincount(members, each) for each in terms.T])
    # The variance that the fit expects guards a rare class, whose few rows may show too little.
    expected = (p * (1 - p)) @ (added - explained) ** 2
    return ratio(terms.sum(axis=0), np.sqrt(np.maximum((terms**2).sum(axis=0), expected)))


def _least_p_value(z: Floats) -> float:
    """Return the two-sided p-value of the largest score, with Bonferroni's correction."""
    return 2 * NormalDist().cdf(-float(np.abs(z).max())) * len(z)


def _later_levels_tell_less(sample: RowSample, times: Floats) -> bool:
    """Return whether words or levels come and go, so that the past knows too few of the later ones.

    Naive Bayes scores the later rows twice: from the earlier rows, and from shuffled ones.
    """
    many_levelled = [j for j in sample.features if _has_many_levels(sample, j)]
    if not many_levelled:
        return False
    rows = np.random.default_rng(0).permutation(len(times))[:_MOST_RECOUNTED_ROWS]
    table = sample.table[rows]
    labels = sample.labels[rows]
    kinds = {j: kind if j in many_levelled else IGNORE for j, kind in enumerate(sample.kinds)}
    plan, _ = make_plan(table, labels, Recipe("naive"), kinds, None, InMemory(table, labels).fold)
    is_later = times[rows] >= first_later_time(times)
    code = np.bincount(labels.codes).argmax()
    outcomes = labels.codes[is_later] == code
    rarer = np.bincount(outcomes, minlength=2).min()
    if rarer < _FEWEST_OF_A_CLASS or is_later.all():
        return False
    forward = out_of_fold_posterior(plan, table, labels, (~is_later).astype(int), 1)[is_later, code]
    shuffled = cross_validated_posterior(plan, table, labels)[is_later, code]
    gap = area_under_curve(shuffled, outcomes) - area_under_curve(forward, outcomes)
    # 0.9 / sqrt(rows) is about three standard errors of the gap, where the columns tell little.
    return bool(gap > _LEAST_AUC_GAP + 0.9 / np.sqrt(rarer))


def _has_many_levels(sample: RowSample, column: int) -> bool:
    """Return whether the column is a text, or a category of many levels."""
    cells = sample.table.column(column)
    return isinstance(cells, Strings) and len(cells.levels) >= _MANY_LEVELS
