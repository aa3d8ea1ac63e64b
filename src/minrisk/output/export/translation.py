"""Translate a model's terms and its decision rule into the operations of any `Program`."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import compress

import numpy as np

from minrisk.base.arrays import Floats
from minrisk.base.messages import refusal
from minrisk.data.tables.labels import Label
from minrisk.decisions.costs import Amount, products_of
from minrisk.decisions.prices import UNDECIDED, priced_choices
from minrisk.explaining.typical import slots_on
from minrisk.models.terms import (
    Axis,
    LinearTerm,
    MixtureTerm,
    Numbers,
    QuadraticTerm,
    TableTerm,
    TreeTerm,
)
from minrisk.models.textbook.naive import columns_of
from minrisk.output.export.inputs import Inputs, number_of
from minrisk.output.export.program import Arithmetic, Operand, Program, Value, where
from minrisk.predictor.predictor import Predictor

# Log-odds are clipped to this, as some engines raise an error where a power underflows.
_LEAST_LOG_ODDS = -600.0
# A class without rows has this log prior, as not every engine can write minus infinity.
_LEAST_LOG_PRIOR = -1e100
# A sum of counts is clipped to this before its logarithm, which an engine may refuse for zero.
_LEAST_COUNT = 1e-100
# Doubles hold every whole number up to this, so a table's keys must stay under it.
_LARGEST_KEY = 2.0**52
# A table is written with all its cells if they are this few, or this many times the listed ones.
_MOST_DENSE_CELLS = 256
_MOST_DENSE_GROWTH = 4
# An engine's sums and `predict`'s differ by rounding, which stays well under this share of them.
_ROUNDING = 1e-10

# What one term adds to the score of each class.
_Scores = Sequence[Operand]


def probabilities(program: Program, predictor: Predictor) -> list[Value]:
    """Return the probability of each class.

    They are gaps in a row that has an unreadable cell, or a gap that the model would sum out.
    """
    model = predictor.model.native("export")
    if texts := [model.plan.name_of(j) for j in columns_of(model.plan.kinds, ["text"])]:
        raise refusal(
            "Free text cannot be exported, and the model reads {texts}. Train it again with "
            "{--kind ignore}, and likewise for any other.",
            texts=tuple(texts),
            column=texts[0],
        )
    inputs = Inputs(program, predictor)

    @cache
    def slot_on(axis: Axis) -> Value:
        code = inputs.code(axis)
        if axis.slots is None:
            return code
        return program.entry(code, axis.slots.astype(np.float64)).named("slot")

    log_prior = np.maximum(model.log_prior(), _LEAST_LOG_PRIOR)
    by_term: list[_Scores] = [_against_first_class(log_prior).tolist()]
    for term in model.terms():
        match term:
            case TableTerm():
                by_term.append(_table(program, term, [slot_on(axis) for axis in term.axes]))
            case LinearTerm():
                by_term.append(_linear(program, term, inputs))
            case QuadraticTerm():
                by_term.append(_quadratic(program, term, inputs.values(term.inputs)))
            case MixtureTerm():
                by_term.append(_mixture(program, term, inputs))
            case TreeTerm():
                by_term.append(_trees(program, term, inputs, len(model.classes)))

    scores = []
    for of_class in zip(*by_term):
        addends = [addend for addend in of_class if addend != 0]
        scores.append(program.apply("sum", *addends, 0.0).named("score"))
    is_readable = inputs.unreadable_cells() <= 0
    posterior = _softmax(program, scores, _LEAST_LOG_ODDS)
    return [where(is_readable, probability, math.nan) for probability in posterior]


def _against_first_class(scores: Floats) -> Floats:
    """Return scores[classes, ...] less the first class's, which then needs no code."""
    return np.asarray(scores - scores[0])


def _softmax(program: Program, scores: Sequence[Value], least_log_odds: float) -> list[Value]:
    """Return the softmax, with no score more than `least_log_odds` under the highest."""
    negated = [score * -1 for score in scores]
    highest = (program.apply("least", *negated) * -1).named("top")
    odds = [(score - highest).at_least(least_log_odds).exp().named("odds") for score in scores]
    total = program.apply("sum", *odds).named("total")
    return [each / total for each in odds]


def _slot_count(axis: Axis) -> int:
    """Return how many slots the axis has."""
    return int(slots_on(axis).max()) + 1


def _table(program: Program, term: TableTerm, slots: list[Value]) -> _Scores:
    """Return the scores of a table, given the row's slot on each of its axes.

    The slots become the digits of one key. A key that would grow too large is first replaced by
    its rank among the listed ones.
    """
    key = slots[0]
    listed_keys = term.cells[:, 0].astype(np.float64)
    n_keys = _slot_count(term.axes[0])
    for axis, slot, listed_slots in zip(term.axes[1:], slots[1:], term.cells.T[1:]):
        n_slots = _slot_count(axis)
        if n_keys * n_slots > _LARGEST_KEY:
            distinct, ranks = np.unique(listed_keys, return_inverse=True)
            key = program.find(key.named("cell"), distinct, np.arange(len(distinct)) + 1.0, 0)
            listed_keys = ranks.astype(np.float64) + 1
            n_keys = len(distinct) + 1
        key = key * n_slots + slot
        listed_keys = listed_keys * n_slots + listed_slots
        n_keys *= n_slots
    key = key.named("cell")

    sums_out = term.gaps == "sum out"
    unlisted_score = math.nan if sums_out else 0.0
    is_sparse = n_keys > max(_MOST_DENSE_CELLS, _MOST_DENSE_GROWTH * len(listed_keys))
    order = np.argsort(listed_keys)
    scores: list[Operand] = [0.0]
    for of_class in _against_first_class(term.scores)[1:]:
        if not of_class.any() and not sums_out:
            scores.append(0.0)
        elif is_sparse:
            scores.append(program.find(key, listed_keys[order], of_class[order], unlisted_score))
        else:
            dense = np.full(n_keys, unlisted_score)
            dense[listed_keys.astype(int)] = of_class
            scores.append(program.entry(key, dense))
    return scores


def _linear(program: Program, term: LinearTerm, inputs: Inputs) -> _Scores:
    """Return the scores of a linear term. An intercept is the slope of "the cell is filled"."""
    assert isinstance(term.inputs, Numbers)
    values = inputs.values(term.inputs)
    slopes = _against_first_class(term.slopes)[1:]
    features = [value.filled(0).named("count") for value in values]
    total = program.apply("sum", *features).named("length")
    if term.intercepts is not None:
        features += [where(value.is_gap(), 0, 1).named("filled") for value in values]
        slopes = np.hstack([slopes, _against_first_class(term.intercepts)[1:]])
    scores = program.linear(features, slopes, np.zeros(len(slopes)))
    if term.damping:
        is_empty = total <= 0
        factor = (total.at_least(_LEAST_COUNT).log() * -term.damping).exp()
        damping = where(is_empty, 0, factor)
        scores = [score * damping.named("damping") for score in scores]
    return [0.0, *scores]


def _squared_distances(
    program: Program, point: list[Value], means: Floats, whitening: Floats
) -> list[Value]:
    """Return |W (point - mean)|^2 for each of means[k, d], where W is whitening[k or 1, d, d].

    With one W for all, the part that the distances have in common is left out.
    """
    centres = (whitening @ means[:, :, None])[:, :, 0]
    if len(whitening) == 1:
        return program.linear(point, -2 * centres @ whitening[0], (centres**2).sum(axis=1))
    return [
        program.square_sum(point, matrix, -centre) for matrix, centre in zip(whitening, centres)
    ]


def _quadratic(program: Program, term: QuadraticTerm, values: list[Value]) -> _Scores:
    """Return each class's normal log density of the values, but for a common constant."""
    if not values:
        return [0.0] * len(term.mean)
    if len(values) == 1:
        return _univariate_quadratic(term, values[0])
    centred = [(value - centre).named("centred") for value, centre in zip(values, term.centre)]
    log_determinants = np.broadcast_to(np.linalg.slogdet(term.whitening)[1], len(term.mean))
    distances = _squared_distances(program, centred, term.mean, term.whitening)
    return [
        distance * -0.5 + log_determinant
        for distance, log_determinant in zip(distances, log_determinants)
    ]


def _univariate_quadratic(term: QuadraticTerm, value: Value) -> _Scores:
    """Return the scores of one column. Each class centres it anew, as its variance may be tiny."""
    scales = np.broadcast_to(term.whitening, (len(term.mean), 1, 1)).ravel().tolist()
    z_scores = [
        ((value - term.centre[0] - mean) * scale).named("step")
        for mean, scale in zip(term.mean[:, 0], scales)
    ]
    log_densities = [z * z * -0.5 + math.log(abs(scale)) for z, scale in zip(z_scores, scales)]
    if term.with_repeats:  # Another column may stand in for a gap, so the row gets no decision.
        return log_densities
    return [where(value.is_gap(), 0, log_density) for log_density in log_densities]


def _mixture(program: Program, term: MixtureTerm, inputs: Inputs) -> _Scores:
    """Return the scores of a mixture, by the formula that `MixtureTerm` gives."""
    features = []
    for axis, by_slot in zip(term.axes, term.values):
        by_code = np.array(by_slot)[slots_on(axis)]
        features.append(program.entry(inputs.code(axis), by_code).named("feature"))
    log_odds = [
        (log_density + log_weight).named("part")
        for log_density, log_weight in zip(_log_densities(program, term, features), term.log_weight)
    ]
    responsibilities = _softmax(program, log_odds, math.log(term.least_part))

    are_known = [where(feature * feature <= 0, 0, 1) for feature in features]
    n_known = program.apply("sum", *are_known)
    weight = (n_known * (-term.squash * term.weight / len(features))).named("weight")
    scores = []
    for label, share in enumerate(term.shares):
        of_class = compress(responsibilities, term.owners == label)
        probability = program.apply("sum", *of_class, 0.0).at_least(term.least_odds)
        squashed = (probability.log() / -term.squash + 1).log()
        squashed_share = math.log(1 - math.log(max(share, term.least_odds)) / term.squash)
        scores.append((squashed - squashed_share) * weight)
    return scores


def _log_densities(program: Program, term: MixtureTerm, features: list[Value]) -> list[Value]:
    """Return the log density, normal or Student's, of each component, but for its constant."""
    if term.freedom is None:
        distances = _squared_distances(program, features, term.mean, term.whitening)
        return [distance * -0.5 for distance in distances]
    n_features = len(features)
    whitening = np.broadcast_to(term.whitening, (len(term.mean), n_features, n_features))
    power = (term.freedom + n_features) // 2
    log_densities = []
    for matrix, mean in zip(whitening, term.mean):
        distance = program.square_sum(features, matrix, -matrix @ mean)
        log_densities.append((distance + term.freedom).log() * -power)
    return log_densities


def _trees(program: Program, term: TreeTerm, inputs: Inputs, n_classes: int) -> _Scores:
    """Return for each class the sum of its trees."""
    is_split = term.children != np.arange(len(term.asks))
    asked_axes = np.unique(term.asks[is_split]).tolist()
    codes = {k: inputs.code(term.axes[k]) for k in asked_axes}
    roots_by_class = [term.roots[term.owners == label] for label in range(n_classes)]
    return [program.trees(term, codes, roots) if len(roots) else 0.0 for roots in roots_by_class]


def choice(
    program: Arithmetic, predictor: Predictor, posterior: list[Value]
) -> tuple[tuple[Label, ...], Value]:
    """Return the choices, and each row's position among them.

    The position is a gap where a risk is, and at a tie, which rounding could break either way.
    """
    choices, addends = _risk_addends(program, predictor, posterior)
    risks = [program.apply("sum", *of_choice).named("risk") for of_choice in addends]
    magnitudes = [program.apply("sum", *map(abs, of_choice)) for of_choice in addends]
    errors = [(magnitude * _ROUNDING).named("rounding") for magnitude in magnitudes]

    least_risk = program.apply("least", *risks).named("least risk")
    positions = [where(risk <= least_risk, k, len(risks)) for k, risk in enumerate(risks)]
    first_best = program.apply("least", *positions).named("first")

    # Another choice is a rival if its risk could be the least one, within the errors of both.
    upper_bounds = [risk + error for risk, error in zip(risks, errors)]
    least_upper_bound = program.apply("least", *upper_bounds).named("ceiling")
    rivals = [
        where(risk - error >= least_upper_bound, 0, abs(first_best - k))
        for k, (risk, error) in enumerate(zip(risks, errors))
    ]
    clear_best = where(program.apply("sum", *rivals) <= 0, first_best, math.nan)
    has_gap = program.apply("sum", *risks, *posterior).is_gap()
    return choices, where(has_gap, math.nan, clear_best).named("choice")


def _risk_addends(
    program: Arithmetic, predictor: Predictor, posterior: list[Value]
) -> tuple[tuple[Label, ...], list[list[Value]]]:
    """Return the choices, and for each the values whose sum is its risk."""
    classes = predictor.model.classes
    if predictor.costs:
        choices, cost_matrix = priced_choices(predictor.costs, classes)
        amounts = {
            name: number_of(program, predictor, column)
            for name, column in predictor.amounts.items()
        }
        return choices, [
            _expected_cost_addends(posterior, costs, amounts) for costs in zip(*cost_matrix)
        ]

    risks = [probability * -1 for probability in posterior]
    if cutoff := predictor.cutoff:
        margin = cutoff.threshold * _ROUNDING
        if cutoff.positive is None:
            highest = (program.apply("least", *risks) * -1).named("highest")
            # A rejection's risk is over or under all the others, which lie between -1 and 0.
            if_unsure = where(highest <= cutoff.threshold - margin, -2, math.nan)
            rejection = where(highest >= cutoff.threshold + margin, 1, if_unsure)
            return (*classes, UNDECIDED), [[risk] for risk in (*risks, rejection)]
        position = classes.index(cutoff.positive)
        probability = posterior[position]
        # Its risk is under or over all the others, which lie between -1 and 0.
        if_unflagged = where(probability <= cutoff.threshold - margin, 1, math.nan)
        risks[position] = where(probability >= cutoff.threshold + margin, -2, if_unflagged)
    return classes, [[risk] for risk in risks]


def _expected_cost_addends(
    posterior: list[Value], costs: Sequence[Amount], amounts: Mapping[str, Value]
) -> list[Value]:
    """Return the addends of one choice's expected cost, given its cost for each class."""
    addends = []
    for probability, cost in zip(posterior, costs):
        for names, factor in products_of(cost).items():
            addend = probability * factor
            for name in names:
                addend = addend * amounts[name]
            addends.append(addend)
    return addends
