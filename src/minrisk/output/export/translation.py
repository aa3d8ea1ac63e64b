"""Translate a model's terms and its decision rule into the operations of any `Program`."""

import math
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import compress

import numpy as np

from minrisk.base.arrays import Floats
from minrisk.base.messages import refusal
from minrisk.data.tables.columns import LARGEST_NUMBER, spelt_number
from minrisk.data.tables.labels import Label
from minrisk.decisions.costs import UNDECIDED, priced_choices
from minrisk.decisions.formulas import Amount, products_of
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
from minrisk.models.textbook.normal import LARGEST_TRANSFORMED
from minrisk.models.transforms.coding import LEAST_DIVISOR, MILLISECOND, NumberPair
from minrisk.models.transforms.power import Power
from minrisk.output.export.cell_formats import (
    UNREADABLE_CODE,
    gap_numbers,
    number_format,
    spellings_of,
)
from minrisk.output.export.program import Arithmetic, Operand, Program, Value, where
from minrisk.predictor.predictor import Predictor

# The kinds of column for which `predict` refuses a negative number.
_COUNT_KINDS = "poisson", "multinomial"
# A power's exponent is clipped to this, which is far past any clipped value, and safe to square.
_LARGEST_EXPONENT = 300.0
# For x under this, exp(x) - 1 comes from its series, as the difference would lose its digits.
_SERIES_LIMIT = 1e-5
# The days between two dates are rounded to this many steps a day, as `DatePart` rounds them.
_STEPS_A_DAY = 1e7

# The Gregorian calendar repeats in eras of 400 years. Here they start on the 1st of March, so that
# a leap day is the last of its year, and the first of them starts in the year 0.
_DAYS_AN_ERA = 146_097
_DAYS_A_CENTURY = 36_524
_DAYS_IN_FOUR_COMMON_YEARS = 1460
_DAYS_BEFORE_1970 = 719_468
# From March on, the lengths of the months repeat after five months.
_DAYS_IN_FIVE_MONTHS = 153
# Counted from 0, March is month 2, and the 1st of January 1970, a Thursday, is weekday 3.
_MARCH = 2
_FIRST_WEEKDAY_OF_1970 = 3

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


def number_of(program: Arithmetic, predictor: Predictor, name: str) -> Value:
    """Return a column's number, with a gap for an unreadable cell and for a code such as 999."""
    cell = program.number(name, number_format(predictor, name))
    value = where(abs(cell) <= LARGEST_NUMBER, cell, math.nan).named(name)
    for gap in gap_numbers(predictor):
        # A program has no test of equality, so it tests from both sides.
        value = where(value <= gap, where(value >= gap, math.nan, value), value).named(name)
    return value


class Inputs:
    """Writes each input once, and notes the cells that cannot be read as `predict` reads them."""

    def __init__(self, program: Program, predictor: Predictor) -> None:
        self._program = program
        self._predictor = predictor
        self._plan = predictor.model.plan
        self._numbers: dict[int, Value] = {}
        self._codes: dict[object, Value] = {}
        self._unreadable: list[Value] = []

    def unreadable_cells(self) -> Value:
        """Return how many each row has, in the columns that were asked for so far."""
        counts = [where(is_unreadable, 1, 0) for is_unreadable in self._unreadable]
        return self._program.apply("sum", *counts, 0.0).named("unreadable")

    def code(self, axis: Axis) -> Value:
        """Return each row's code on the axis, as `Axis` defines it."""
        key = axis.column, axis.part, axis.edges, axis.levels
        if key not in self._codes:
            name = self._plan.name_of(axis.column)
            self._codes[key] = self._new_code(axis).named(f"{name} code")
        return self._codes[key]

    def values(self, inputs: Numbers) -> list[Value]:
        """Return a value for each of the columns, as `Numbers` defines it."""
        numbers = [self._number(column) for column in inputs.columns]
        if inputs.powers:
            return [_yeo_johnson(number, power) for number, power in zip(numbers, inputs.powers)]
        if inputs.presence:  # Multiplying by 0 keeps a gap.
            return [where(number <= 0, 0, number * 0 + 1).named("present") for number in numbers]
        return numbers

    def _number(self, column: int) -> Value:
        """Return the column's number, and note the cells that `predict` would refuse."""
        if column not in self._numbers:
            name = self._plan.name_of(column)
            cell = self._program.number(name, number_format(self._predictor, name))
            self._unreadable.append(abs(cell) >= math.nextafter(LARGEST_NUMBER, math.inf))
            number = number_of(self._program, self._predictor, name)
            if self._plan.kinds[column] in _COUNT_KINDS:
                self._unreadable.append(number <= -sys.float_info.min)
            self._numbers[column] = number
        return self._numbers[column]

    def _new_code(self, axis: Axis) -> Value:
        """Write the code of a bin, of a category's level, or of a number that is a level."""
        name = self._plan.name_of(axis.column)
        if axis.edges is not None:
            number = self._binned_number(axis).named(name)
            return where(number.is_gap(), 0, self._program.count_under(number, axis.edges) + 1)
        if self._plan.kinds[axis.column] == "categorical":
            code = self._program.level(name, spellings_of(self._predictor, axis)).named(name)
            self._unreadable.append(code <= UNREADABLE_CODE)
            return code.at_least(0)
        number = self._number(axis.column)
        levels = np.array([spelt_number(level) for level in axis.levels], float)
        keys, positions = np.unique(levels, return_index=True)
        unseen = len(axis.levels) + 1
        return where(number.is_gap(), 0, self._program.find(number, keys, positions + 1.0, unseen))

    def _binned_number(self, axis: Axis) -> Value:
        """Return what the axis bins: the number, a date within its horizon, or a derived one."""
        number = self._number(axis.column)
        if horizon := axis.horizon:
            is_later = number >= math.nextafter(horizon.last, math.inf)
            known = number if horizon.stand_in is None else number.filled(horizon.stand_in)
            return where(is_later, math.nan, known)
        if not axis.part:
            return number
        if isinstance(axis.part, NumberPair):
            other = self._number(axis.part.other)
            if axis.part.operation == "difference":
                return number - other
            return number / where(other >= LEAST_DIVISOR, other, math.nan)
        if isinstance(axis.part.measure, int):  # It is the column of another date.
            days_between = number - self._number(axis.part.measure)
            return (days_between * _STEPS_A_DAY + 0.5).floor() / _STEPS_A_DAY
        return _calendar_part(number, axis.part.measure)


def _calendar_part(days: Value, part: str) -> Value:
    """Return the hour, weekday, month or day of the month, from 0, as `DatePart` does."""

    def quotient(value: Value, divisor: int) -> Value:
        return (value / divisor).floor()

    def remainder(value: Value, divisor: int) -> Value:
        value = value.named("days")
        return (value - quotient(value, divisor) * divisor).named(part)

    hours = ((days + MILLISECOND / 2) * 24).floor()
    if part == "hour":
        return remainder(hours, 24)
    whole_days = quotient(hours, 24)
    if part == "weekday":
        return remainder(whole_days + _FIRST_WEEKDAY_OF_1970, 7)

    day_of_era = remainder(whole_days + _DAYS_BEFORE_1970, _DAYS_AN_ERA)
    without_leap_days = (
        day_of_era
        - quotient(day_of_era, _DAYS_IN_FOUR_COMMON_YEARS)
        + quotient(day_of_era, _DAYS_A_CENTURY)
        - quotient(day_of_era, _DAYS_AN_ERA - 1)
    )
    year = quotient(without_leap_days, 365).named("year")
    days_before_year = year * 365 + quotient(year, 4) - quotient(year, 100)
    day_of_year = (day_of_era - days_before_year).named("day")
    months_since_march = quotient(day_of_year * 5 + 2, _DAYS_IN_FIVE_MONTHS).named("month")
    if part == "month":
        return remainder(months_since_march + _MARCH, 12)
    days_before_month = quotient(months_since_march * _DAYS_IN_FIVE_MONTHS + 2, 5)
    return day_of_year - days_before_month


def _yeo_johnson(number: Value, power: Power) -> Value:
    """Return the transformed and standardised number, as `Power.apply` does."""
    sign, exponent, anchor, far_scale = power.mirrored()
    near_side = _box_cox(((number * sign).at_least(0) + 1) / (1 + anchor), exponent)
    far_side = _box_cox((number * -sign).at_least(0) + 1, 2 - exponent)
    scaled = ((near_side - far_side * far_scale) * sign - power.shift) / power.scale
    return scaled.at_least(-LARGEST_TRANSFORMED).at_most(LARGEST_TRANSFORMED).named("transformed")


def _box_cox(base: Value, exponent: float) -> Value:
    """Return (base^exponent - 1) / exponent, which is the logarithm for an exponent of 0."""
    log_base = base.log().named("log")
    if not exponent:
        return log_base
    log_power = log_base * exponent
    log_power = log_power.at_least(-_LARGEST_EXPONENT).at_most(_LARGEST_EXPONENT).named("power")
    by_series = log_base * (log_power * (log_power / 6 + 0.5) + 1)
    direct = (log_power.exp() - 1) / exponent
    is_under_limit = log_power <= _SERIES_LIMIT
    return where(is_under_limit, where(log_power >= -_SERIES_LIMIT, by_series, direct), direct)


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
