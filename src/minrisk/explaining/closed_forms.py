"""Shapley values in closed form: of small tables, and of linear and quadratic forms."""

import numpy as np

from minrisk.base.arrays import Array, Flags, Floats, ratio, tally
from minrisk.data.tables.columns import numbers_of
from minrisk.data.tables.table import Strings, Table
from minrisk.data.tables.tokens import tokens_of
from minrisk.explaining.term_explainer import Sharer, Shares
from minrisk.explaining.typical import Aspect, TypicalRows, slots_on
from minrisk.models.terms import LinearTerm, Numbers, QuadraticTerm, TableTerm, WordCounts
from minrisk.models.textbook.linear import add_linear
from minrisk.models.textbook.normal import LARGEST_TRANSFORMED
from minrisk.models.textbook.text import Words
from minrisk.models.transforms.power import apply_powers


def share_table(typical: TypicalRows, term: TableTerm) -> Sharer:
    """Of one axis or two. A gap that is summed out counts as typical."""
    slots = [slots_on(axis) for axis in term.axes]
    table = np.zeros((len(term.scores), *(int(each.max()) + 1 for each in slots)))
    table[:, *term.cells.T] = term.scores
    table = np.atleast_3d(table)
    chances = [tally(own, typical.chances(axis), 0) for own, axis in zip(slots, term.axes)]
    first, second = chances[0], chances[1] if len(chances) > 1 else np.ones(1)
    if term.gaps == "sum out":
        for own in chances:
            own[0] = 0
            own /= own.sum() or 1
        table[:, 0] = first @ table
        table[:, :, 0] = table @ second
    by_first, by_second = table @ second, first @ table
    base = by_first @ first

    def share(shares: Shares) -> None:
        at = [own[shares.codes(axis)] for own, axis in zip(slots, term.axes)]
        alone = [means[:, k] - base[:, None] for means, k in zip((by_first, by_second), at)]
        joint = table[:, at[0], at[-1]] - base[:, None] - sum(alone) if len(at) > 1 else 0.0
        for axis, own in zip(term.axes, alone):
            shares.add(Aspect.of(axis), own + joint / 2)

    def gaps(shares: Shares) -> dict[Aspect, Flags]:
        summed = zip(slots, term.axes) if term.gaps == "sum out" else ()
        return {Aspect.of(axis): own[shares.codes(axis)] == 0 for own, axis in summed}

    return Sharer(base, share, gaps=gaps)


def share_words(typical: TypicalRows, terms: list[LinearTerm]) -> Sharer:
    """Of terms on the same tokens. A typical text has the mean length."""
    inputs = terms[0].inputs
    assert isinstance(inputs, WordCounts)
    means = typical.words[inputs.column, inputs.tokens].counts.sum(axis=0)
    means = means / typical.model.summary.totals.sum()
    base = np.sum([t.slopes[:, 1:] @ means * _damped(means.sum(), t) for t in terms], axis=0)

    def share(shares: Shares) -> None:
        found, vocabulary = tokens_of(shares.batch, inputs.column, inputs.tokens)
        slots = inputs.index.slots_of(vocabulary)
        shares.found[Aspect(inputs.column)] -= base @ shares.contrast
        for term in terms:
            sums = np.zeros(shares.contrast.shape)
            add_linear(found, term.slopes.take(slots, axis=1), sums)
            shares.add(Aspect(inputs.column), sums * _damped(np.diff(found.starts), term))

    return Sharer(base, share)


def word_scores(typical: TypicalRows, column: int, words: tuple[str, ...]) -> Floats:
    """[classes, words]: what each adds to a text of the mean length, with its letters."""
    model, texts = typical.model, Table([Strings(np.arange(len(words)), words)], len(words))
    scores = np.zeros((len(model.classes), len(words)))
    for density in model.densities:
        if isinstance(density, Words) and (inputs := density.inputs).column == column:
            length = typical.words[column, inputs.tokens].counts.sum() / model.summary.totals.sum()
            table = np.sum([t.slopes * _damped(max(length, 1), t) for t in density.terms()], axis=0)
            found, vocabulary = tokens_of(texts, 0, inputs.tokens)
            slots = inputs.index.slots_of(vocabulary)
            add_linear(found, table.take(slots, axis=1) - table[:, :1], scores)
    return scores


def share_linear(typical: TypicalRows, term: LinearTerm) -> Sharer:
    inputs = term.inputs
    assert isinstance(inputs, Numbers)
    intercepts = np.zeros(term.slopes.shape) if term.intercepts is None else term.intercepts
    filled, mean, _ = _moments(typical, inputs)
    usual = (term.slopes * mean + intercepts) * filled * _damped(mean @ filled, term)

    def share(shares: Shares) -> None:
        x, contrast = _values(shares.batch, inputs), shares.contrast.T
        own = np.nan_to_num(x * (contrast @ term.slopes) + contrast @ intercepts)
        own = own * _damped(np.nansum(x, axis=1), term)[:, None] - contrast @ usual
        for column, each in zip(inputs.columns, own.T):
            shares.found[Aspect(column)] += each

    return Sharer(usual.sum(axis=1), share, len(inputs.columns))


def share_quadratic(typical: TypicalRows, term: QuadraticTerm) -> Sharer:
    """A column's value is its step from the mean times the slope half way, less its usual one.

    Several columns are drawn together, as the classes' normals have them. Drawn one by one, rows
    would lie absurdly far from those. A gap among them counts as the mean.
    """
    filled, mean, variance = _moments(typical, term.inputs)
    precision = term.whitening.swapaxes(1, 2) @ term.whitening
    if is_shared := len(precision) == 1:  # what all classes have in common would drown a far row
        precision = np.repeat(precision, len(term.mean), axis=0)
    offsets = mean - term.centre - term.mean
    pulls = (precision @ offsets[:, :, None])[:, :, 0]
    curvature = precision * (not is_shared)
    covariance = np.diag(variance)
    if len(mean) > 1 and not is_shared:
        mix = typical.model.summary.totals / typical.model.summary.totals.sum()
        covariance = np.tensordot(mix, np.linalg.pinv(precision), 1) + offsets.T * mix @ offsets
    usual = -(curvature * covariance).sum(axis=2) / 2
    base = np.linalg.slogdet(term.whitening)[1] - (offsets * pulls).sum(axis=1) / 2
    base, is_alone = base + usual.sum(axis=1), len(mean) == 1

    def share(shares: Shares) -> None:
        x = _values(shares.batch, term.inputs)
        step = np.nan_to_num(x - mean).T
        own = -step * (pulls[:, :, None] + curvature @ step / 2) - usual[:, :, None]
        if is_alone:
            own = (
                np.where(np.isnan(x.T), 0.0, own + base[:, None, None])
                - filled * base[:, None, None]
            )
        for j, column in enumerate(term.inputs.columns):
            shares.add(Aspect(column), own[:, j])

    def gaps(shares: Shares) -> dict[Aspect, Flags]:
        x = numbers_of(shares.batch, term.inputs.columns)
        return dict(zip(map(Aspect, term.inputs.columns), np.isnan(x.T)))

    return Sharer(base * (filled if is_alone else 1), share, len(mean), gaps)


def _damped(length: Array | float, term: LinearTerm) -> Floats:
    return ratio(1.0, np.power(length, term.damping))


def _transformed(x: Floats, inputs: Numbers) -> Floats:
    if inputs.powers:
        return np.clip(apply_powers(inputs.powers, x), -LARGEST_TRANSFORMED, LARGEST_TRANSFORMED)
    return np.heaviside(x, 0.0) if inputs.presence else x


def _values(batch: Table, inputs: Numbers) -> Floats:
    return _transformed(numbers_of(batch, inputs.columns), inputs)


def _moments(typical: TypicalRows, inputs: Numbers) -> Floats:
    """[3, d]: the share of each column that is filled, and there its mean and variance."""
    moments = np.zeros((3, len(inputs.columns)))
    for j, column in enumerate(inputs.columns):
        spread = typical.marginals[Aspect(column)]
        alone = Numbers((column,), inputs.presence, inputs.powers and inputs.powers[j : j + 1])
        x, shares = (
            _transformed(np.asarray(spread.points)[1:, None], alone)[:, 0],
            spread.shares[1:],
        )
        mean = ratio(shares @ x, shares.sum())
        moments[:, j] = shares.sum(), mean, ratio(shares @ (x - mean) ** 2, shares.sum())
    return moments
