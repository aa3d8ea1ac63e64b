"""Shapley values in closed form: of small tables, and of linear and quadratic forms."""

from typing import NamedTuple

import numpy as np

from minrisk.base.arrays import Array, Flags, Floats, ratio, tally
from minrisk.data.tables.columns import numbers_of, tokens_of
from minrisk.data.tables.table import Strings, Table
from minrisk.explaining.by_term.term_explainer import BatchValues, TermExplainer
from minrisk.explaining.typical import Player, TypicalRows, slots_on
from minrisk.models.meaning.meaning_factor import meaning_scores
from minrisk.models.terms import (
    LinearTerm,
    MeaningTerm,
    Numbers,
    QuadraticTerm,
    TableTerm,
    WordCounts,
)
from minrisk.models.textbook.count_families import add_linear
from minrisk.models.textbook.normal import LARGEST_TRANSFORMED
from minrisk.models.textbook.text import Words
from minrisk.models.transforms.power import apply_powers

# Only a likelihood of 0, which the models count as 1e-300, gives log-odds of over this size.
_RULING_OUT = 600


class _Moments(NamedTuple):
    """The share of each column that is `filled`, and there its mean and variance, all [columns]."""

    filled: Floats
    mean: Floats
    variance: Floats


def table_explainer(typical: TypicalRows, term: TableTerm) -> TermExplainer:
    """Return the explainer of a table with one axis or two.

    Each axis gets its main effect, and half of the interaction. A gap that is summed out counts
    as a typical value.
    """
    slots = [slots_on(axis) for axis in term.axes]
    has_two_axes = len(term.axes) == 2
    table = np.zeros((len(term.scores), *(int(of_axis.max()) + 1 for of_axis in slots)))
    table[:, *term.cells.T] = term.scores
    table = np.atleast_3d(table)  # It is [classes, first axis, second axis or 1].
    # Without smoothing, a cell can rule a class out. Its all but infinite log-odds would swamp the
    # mean, and so the value of every other row. In typical rows, such a cell favours no class.
    rules_out = np.ptp(table, axis=0) > _RULING_OUT
    background = np.where(rules_out, table.max(axis=0), table)
    slot_shares = [
        tally(of_axis, typical.code_shares(axis), 0) for of_axis, axis in zip(slots, term.axes)
    ]
    first_shares = slot_shares[0]
    second_shares = slot_shares[1] if has_two_axes else np.ones(1)
    if term.gaps == "sum out":
        for shares in slot_shares:
            shares[0] = 0
            shares /= shares.sum() or 1
        table[:, 0] = background[:, 0] = first_shares @ background
        if has_two_axes:
            table[:, :, 0] = background[:, :, 0] = background @ second_shares
    means_by_slot = [background @ second_shares, first_shares @ background]
    base = means_by_slot[0] @ first_shares

    def row_slots(values: BatchValues) -> list[Array]:
        return [of_axis[values.codes(axis)] for of_axis, axis in zip(slots, term.axes)]

    def add_values(values: BatchValues) -> None:
        cell = row_slots(values)
        main_effects = [means[:, slot] - base[:, None] for means, slot in zip(means_by_slot, cell)]
        scores = table[:, cell[0], cell[1] if has_two_axes else 0]
        interaction = scores - base[:, None] - sum(main_effects)
        for axis, main_effect in zip(term.axes, main_effects):
            values.add(Player.of(axis), main_effect + interaction / len(term.axes))

    def summed_gaps(values: BatchValues) -> dict[Player, Flags]:
        if term.gaps != "sum out":
            return {}
        return {Player.of(axis): slot == 0 for axis, slot in zip(term.axes, row_slots(values))}

    return TermExplainer(base, add_values, marginalised_gaps=summed_gaps)


def words_explainer(typical: TypicalRows, terms: list[LinearTerm]) -> TermExplainer:
    """Return the explainer of linear terms on the same tokens.

    The text is one player. A typical text has the mean count of each token.
    """
    inputs = terms[0].inputs
    assert isinstance(inputs, WordCounts)
    player = Player(inputs.column)
    counts = typical.words[inputs.column, inputs.tokens].counts.sum(axis=0)
    mean_counts = counts / typical.model.summary.totals.sum()
    mean_length = mean_counts.sum()
    bases = [term.slopes[:, 1:] @ mean_counts * _damping(mean_length, term) for term in terms]
    base = np.sum(bases, axis=0)

    def add_values(values: BatchValues) -> None:
        tokens, vocabulary = tokens_of(values.batch, inputs.column, inputs.tokens)
        slots = inputs.index.slots_of(vocabulary)
        lengths = np.diff(tokens.starts)
        values.by_player[player] -= base @ values.contrast
        for term in terms:
            scores = np.zeros(values.contrast.shape)
            add_linear(tokens, term.slopes.take(slots, axis=1), scores)
            values.add(player, scores * _damping(lengths, term))

    return TermExplainer(base, add_values)


def meaning_explainer(typical: TypicalRows, term: MeaningTerm) -> TermExplainer:
    """Return the explainer of a text's meaning, which is one player beside its words."""
    player = Player(term.column, by_meaning=True)
    filled = term.weight / typical.model.summary.totals.sum()
    base = filled * (term.slopes @ term.mean + term.intercepts)

    def add_values(values: BatchValues) -> None:
        values.add(player, meaning_scores(term, values.batch) - base[:, None])

    return TermExplainer(base, add_values, steps_per_row=len(term.mean))


def word_scores(typical: TypicalRows, column: int, words: tuple[str, ...]) -> Floats:
    """Return what each word adds to a text of the mean length, as [classes, words].

    That includes what its runs of letters add.
    """
    model = typical.model.native("terms")
    one_word_texts = Table([Strings(np.arange(len(words)), words)], len(words))
    scores = np.zeros((len(model.classes), len(words)))
    for density in model.densities:
        if not isinstance(density, Words) or density.inputs.column != column:
            continue
        inputs = density.inputs
        n_tokens = typical.words[column, inputs.tokens].counts.sum()
        length = max(n_tokens / model.summary.totals.sum(), 1)
        slopes = np.sum([term.slopes * _damping(length, term) for term in density.terms()], axis=0)
        tokens, vocabulary = tokens_of(one_word_texts, 0, inputs.tokens)
        slots = inputs.index.slots_of(vocabulary)
        of_unknown_token = slopes[:, :1]
        add_linear(tokens, slopes.take(slots, axis=1) - of_unknown_token, scores)
    return scores


def linear_explainer(typical: TypicalRows, term: LinearTerm) -> TermExplainer:
    """Return the explainer of a linear form: a column's value is its summand, less the mean one."""
    inputs = term.inputs
    assert isinstance(inputs, Numbers)
    intercepts = np.zeros(term.slopes.shape) if term.intercepts is None else term.intercepts
    filled, mean, _ = _moments(typical, inputs)
    mean_summands = (term.slopes * mean + intercepts) * filled * _damping(mean @ filled, term)

    def add_values(values: BatchValues) -> None:
        x = _inputs_of(values.batch, inputs)
        contrast = values.contrast.T
        summands = np.nan_to_num(x * (contrast @ term.slopes) + contrast @ intercepts)
        summands = summands * _damping(np.nansum(x, axis=1), term)[:, None]
        centred = summands - contrast @ mean_summands
        for column, of_column in zip(inputs.columns, centred.T):
            values.by_player[Player(column)] += of_column

    return TermExplainer(mean_summands.sum(axis=1), add_values, steps_per_row=len(inputs.columns))


def quadratic_explainer(typical: TypicalRows, term: QuadraticTerm) -> TermExplainer:
    """Return the explainer of a normal's log density.

    A column's value is its step from the mean times the gradient half way, less the mean of that.
    Several columns are drawn together, as the classes' normals have them. Drawn one by one, rows
    would lie absurdly far from those. A gap among them counts as the mean.
    """
    columns = term.inputs.columns
    is_univariate = len(columns) == 1
    filled, mean, variance = _moments(typical, term.inputs)
    offsets = mean - term.centre - term.mean
    precision = term.whitening.swapaxes(1, 2) @ term.whitening
    curvature = precision
    covariance = np.diag(variance)
    if len(precision) == 1:
        # The classes share the square, which cancels. Left in, it would drown a far row's values.
        precision = np.repeat(precision, len(term.mean), axis=0)
        curvature = np.zeros(precision.shape)
    elif not is_univariate:
        covariance = _total_covariance(typical, precision, offsets)
    gradients = (precision @ offsets[:, :, None])[:, :, 0]
    mean_summands = -(curvature * covariance).sum(axis=2) / 2
    score_at_mean = np.linalg.slogdet(term.whitening)[1] - (offsets * gradients).sum(axis=1) / 2
    mean_score = score_at_mean + mean_summands.sum(axis=1)

    def add_values(values: BatchValues) -> None:
        x = _inputs_of(values.batch, term.inputs)
        steps = np.nan_to_num(x - mean).T
        half_way = gradients[:, :, None] + curvature @ steps / 2
        centred = -steps * half_way - mean_summands[:, :, None]  # It is [classes, columns, rows].
        if is_univariate:  # A gap then scores 0, in this row and in the typical ones.
            scores = np.where(np.isnan(x.T), 0.0, centred + mean_score[:, None, None])
            centred = scores - filled * mean_score[:, None, None]
        for position, column in enumerate(columns):
            values.add(Player(column), centred[:, position])

    def integrated_gaps(values: BatchValues) -> dict[Player, Flags]:
        is_gap = np.isnan(numbers_of(values.batch, columns).T)
        return dict(zip(map(Player, columns), is_gap))

    return TermExplainer(
        base=mean_score * filled if is_univariate else mean_score,
        add_values=add_values,
        steps_per_row=len(columns),
        marginalised_gaps=integrated_gaps,
    )


def _total_covariance(typical: TypicalRows, precision: Floats, offsets: Floats) -> Floats:
    """Return the covariance of all rows: that within the classes, plus that between them."""
    totals = typical.model.summary.totals
    class_shares = totals / totals.sum()
    within = np.tensordot(class_shares, np.linalg.pinv(precision), 1)
    between = offsets.T * class_shares @ offsets
    return np.asarray(within + between)


def _damping(length: Array | float, term: LinearTerm) -> Floats:
    """Return the factor by which the term damps a row whose values sum to `length`."""
    return ratio(1.0, np.power(length, term.damping))


def _transformed(x: Floats, inputs: Numbers) -> Floats:
    """Return x[rows, columns] as a term reads it: through its powers, or as present or not."""
    if inputs.powers:
        return np.clip(apply_powers(inputs.powers, x), -LARGEST_TRANSFORMED, LARGEST_TRANSFORMED)
    return np.heaviside(x, 0.0) if inputs.presence else x


def _inputs_of(batch: Table, inputs: Numbers) -> Floats:
    """Return the batch's transformed numbers, [rows, columns]."""
    return _transformed(numbers_of(batch, inputs.columns), inputs)


def _moments(typical: TypicalRows, inputs: Numbers) -> _Moments:
    """Return the moments of the transformed numbers over typical rows."""
    filled, mean, variance = np.zeros((3, len(inputs.columns)))
    for j, column in enumerate(inputs.columns):
        marginal = typical.marginals[Player(column)]
        powers = inputs.powers and inputs.powers[j : j + 1]
        alone = Numbers(columns=(column,), presence=inputs.presence, powers=powers)
        # A marginal's first point is the gap.
        x = _transformed(np.asarray(marginal.points)[1:, None], alone)[:, 0]
        shares = marginal.shares[1:]
        filled[j] = shares.sum()
        mean[j] = ratio(shares @ x, filled[j])
        variance[j] = ratio(shares @ (x - mean[j]) ** 2, filled[j])
    return _Moments(filled, mean, variance)
