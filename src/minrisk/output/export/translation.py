"""A model's terms as a program's probabilities."""

import math
from collections.abc import Sequence
from functools import cache, reduce
from itertools import compress
from operator import mul

import numpy as np

from minrisk.base.arrays import Floats
from minrisk.base.messages import refusal
from minrisk.data.tables.labels import Label
from minrisk.decisions.costs import products_of
from minrisk.decisions.prices import priced_choices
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
from minrisk.output.export.program import Arithmetic, Operand, Program, Value
from minrisk.predictor.predictor import Predictor

_LEAST_LOG = -600.0  # some engines raise an error where a power underflows
_LARGEST_KEY = 2.0**52  # that doubles count exactly
_DENSE_CELLS = 256

_Scores = Sequence[Operand]


def probabilities(program: Program, predictor: Predictor) -> list[Value]:
    """For each class. They are gaps where a cell is unreadable, or a gap would be summed out."""
    model, inputs = predictor.model, Inputs(program, predictor)
    if texts := [model.plan.name_of(j) for j in columns_of(model.plan.kinds, ["text"])]:
        raise refusal(
            "Free text cannot be exported, and the model reads {texts}. Train it again with "
            "{--kind ignore}, and likewise for any other.",
            texts=tuple(texts),
            column=texts[0],
        )
    slot = cache(lambda axis: _slot(program, inputs, axis))
    parts: list[_Scores] = [_relative(np.maximum(model.log_prior(), -1e100)).tolist()]
    for term in model.terms():
        match term:
            case TableTerm():
                parts.append(_table(program, term, list(map(slot, term.axes))))
            case LinearTerm():
                parts.append(_linear(program, term, inputs))
            case QuadraticTerm():
                parts.append(_quadratic(program, term, inputs.values(term.inputs)))
            case MixtureTerm():
                parts.append(_mixture(program, term, inputs))
            case TreeTerm():
                parts.append(_trees(program, term, inputs, len(model.classes)))
    scores = [program.apply("sum", *filter(None, own), 0.0).named("score") for own in zip(*parts)]
    is_readable = inputs.unreadable_cells() <= 0
    return [is_readable.then(p, math.nan) for p in _softmax(program, scores, _LEAST_LOG)]


def _relative(scores: Floats) -> Floats:
    return np.asarray(scores - scores[0])


def _softmax(program: Program, logs: Sequence[Value], least: float) -> list[Value]:
    top = (program.apply("least", *(each * -1 for each in logs)) * -1).named("top")
    odds = [(each - top).at_least(least).through("exp").named("odds") for each in logs]
    total = program.apply("sum", *odds).named("total")
    return [each / total for each in odds]


def _slot(program: Program, inputs: Inputs, axis: Axis) -> Value:
    code = inputs.code(axis)
    return code if axis.slots is None else program.entry(code, axis.slots * 1.0).named("slot")


def _table(program: Program, term: TableTerm, slots: list[Value]) -> _Scores:
    """The slots become one key. One that would grow too large is first numbered anew."""
    key, keys, size = slots[0], term.cells[:, 0] * 1.0, int(slots_on(term.axes[0]).max()) + 1
    for axis, slot, listed in zip(term.axes[1:], slots[1:], term.cells.T[1:]):
        if size * (count := int(slots_on(axis).max()) + 1) > _LARGEST_KEY:
            distinct, ranks = np.unique(keys, return_inverse=True)
            key = program.find(key.named("cell"), distinct, np.arange(len(distinct)) + 1.0, 0)
            keys, size = ranks + 1.0, len(distinct) + 1
        key, keys, size = key * count + slot, keys * count + listed, size * count
    key, order = key.named("cell"), np.argsort(keys)
    otherwise = math.nan if term.gaps == "sum out" else 0.0

    def looked_up(values: Floats) -> Value:
        if size > max(_DENSE_CELLS, 4 * len(keys)):
            return program.find(key, keys[order], values[order], otherwise)
        dense = np.full(size, otherwise)
        dense[keys.astype(int)] = values
        return program.entry(key, dense)

    rest = _relative(term.scores)[1:]
    return [0.0, *(looked_up(own) if own.any() or otherwise else 0.0 for own in rest)]


def _linear(program: Program, term: LinearTerm, inputs: Inputs) -> _Scores:
    assert isinstance(term.inputs, Numbers)
    given, slopes = inputs.values(term.inputs), _relative(term.slopes)[1:]
    x = [each.filled(0).named("count") for each in given]
    length = program.apply("sum", *x).named("length")
    if term.intercepts is not None:
        x += [each.through("is_gap").then(0, 1).named("filled") for each in given]
        slopes = np.hstack([slopes, _relative(term.intercepts)[1:]])
    sums = program.linear(x, slopes, np.zeros(len(slopes)))
    if term.damping:
        damping = (length <= 0).then(
            0, (length.at_least(1e-100).through("log") * -term.damping).through("exp")
        )
        sums = [each * damping.named("damping") for each in sums]
    return [0.0, *sums]


def _distances(program: Program, x: list[Value], mean: Floats, whitening: Floats) -> list[Value]:
    """|W (x - mean)|^2 for each mean; with one W, less what all have in common."""
    centres = (whitening @ mean[:, :, None])[:, :, 0]
    if len(whitening) == 1:
        return program.linear(x, -2 * centres @ whitening[0], (centres**2).sum(axis=1))
    return [program.square_sum(x, white, -centre) for white, centre in zip(whitening, centres)]


def _quadratic(program: Program, term: QuadraticTerm, given: list[Value]) -> _Scores:
    if not given:
        return [0.0] * len(term.mean)
    if len(given) == 1:  # each class is centred by itself, as its spread may be tiny
        whitening = np.broadcast_to(term.whitening, (len(term.mean), 1, 1)).ravel().tolist()
        steps = [
            ((given[0] - term.centre[0] - m) * w).named("step")
            for m, w in zip(term.mean[:, 0], whitening)
        ]
        logs = [step * step * -0.5 + math.log(abs(w)) for step, w in zip(steps, whitening)]
        return [
            each if term.with_repeats else given[0].through("is_gap").then(0, each) for each in logs
        ]
    x = [(each - centre).named("centred") for each, centre in zip(given, term.centre)]
    peaks = np.broadcast_to(np.linalg.slogdet(term.whitening)[1], len(term.mean))
    return [
        d * -0.5 + peak for d, peak in zip(_distances(program, x, term.mean, term.whitening), peaks)
    ]


def _mixture(program: Program, term: MixtureTerm, inputs: Inputs) -> _Scores:
    tables = (np.array(values)[slots_on(axis)] for axis, values in zip(term.axes, term.values))
    z = [
        program.entry(inputs.code(axis), own).named("feature")
        for axis, own in zip(term.axes, tables)
    ]
    if term.freedom is None:
        logs = [d * -0.5 for d in _distances(program, z, term.mean, term.whitening)]
    else:
        whitening = np.broadcast_to(term.whitening, (len(term.mean), len(z), len(z)))
        distances = (program.square_sum(z, w, -w @ m) for w, m in zip(whitening, term.mean))
        logs = [
            (d + term.freedom).through("log") * -((term.freedom + len(z)) // 2) for d in distances
        ]
    logs = [(own + weight).named("part") for own, weight in zip(logs, term.log_weight)]
    parts = _softmax(program, logs, math.log(term.least_part))
    known = program.apply("sum", *((x * x <= 0).then(0, 1) for x in z))
    weight, scores = (known * (-term.squash * term.weight / len(z))).named("weight"), []
    for label, share in enumerate(term.shares):
        p = program.apply("sum", *compress(parts, term.owners == label), 0.0).at_least(
            term.least_odds
        )
        usual = math.log(1 - math.log(max(share, term.least_odds)) / term.squash)
        scores.append(((p.through("log") / -term.squash + 1).through("log") - usual) * weight)
    return scores


def _trees(program: Program, term: TreeTerm, inputs: Inputs, n_classes: int) -> _Scores:
    asked = np.unique(term.asks[term.children != np.arange(len(term.asks))]).tolist()
    codes = {k: inputs.code(term.axes[k]) for k in asked}
    roots = (term.roots[term.owners == label] for label in range(n_classes))
    return [program.trees(term, codes, own) if len(own) else 0.0 for own in roots]


# An engine's sums and `predict`'s differ by rounding, which stays well under this share of them.
_ROUNDING = 1e-10


def choice(
    program: Arithmetic, predictor: Predictor, p: list[Value]
) -> tuple[tuple[Label, ...], Value]:
    """Return the choices, and each row's position among them.

    The position is a gap where a risk is, and at a tie, which rounding could break either way.
    """
    choices, addends = _risk_addends(program, predictor, p)
    risks = [program.apply("sum", *own).named("risk") for own in addends]
    sizes = [program.apply("sum", *(each.through("abs") for each in own)) for own in addends]
    errors = [(size * _ROUNDING).named("rounding") for size in sizes]

    least = program.apply("least", *risks).named("least risk")
    positions = ((risk <= least).then(k, len(risks)) for k, risk in enumerate(risks))
    first = program.apply("least", *positions).named("first")

    ceilings = (risk + error for risk, error in zip(risks, errors))
    ceiling = program.apply("least", *ceilings).named("ceiling")
    rivals = (
        (risk - error >= ceiling).then(0, (first - k).through("abs"))
        for k, (risk, error) in enumerate(zip(risks, errors))
    )
    clear = (program.apply("sum", *rivals) <= 0).then(first, math.nan)
    has_gap = program.apply("sum", *risks, *p).through("is_gap")
    return choices, has_gap.then(math.nan, clear).named("choice")


def _risk_addends(
    program: Arithmetic, predictor: Predictor, p: list[Value]
) -> tuple[tuple[Label, ...], list[list[Value]]]:
    """Return the choices, and for each the values whose sum is its risk."""
    classes = predictor.model.classes
    if costs := predictor.costs:
        choices, table = priced_choices(costs, classes)
        amounts = {
            name: number_of(program, predictor, own) for name, own in predictor.amounts.items()
        }
        addends = [
            [
                reduce(mul, map(amounts.__getitem__, product), chance * factor)
                for chance, amount in zip(p, by_class)
                for product, factor in products_of(amount).items()
            ]
            for by_class in zip(*table)
        ]
        return choices, addends

    risks = [chance * -1 for chance in p]
    if cutoff := predictor.cutoff:
        position = classes.index(cutoff.positive)
        margin = cutoff.threshold * _ROUNDING
        # Under or over all the others, which lie between -1 and 0.
        unflagged = (p[position] <= cutoff.threshold - margin).then(1, math.nan)
        risks[position] = (p[position] >= cutoff.threshold + margin).then(-2, unflagged)
    return classes, [[risk] for risk in risks]
