"""The default model's plan: every kind of column, as terms with weights."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from minrisk.base.errors import MinriskError
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice
from minrisk.base.runtime.engine import job_of
from minrisk.base.runtime.threads import single_threaded_blas
from minrisk.data.kernels.hashes import scramble
from minrisk.data.tables.groups import Relatedness
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.sample import Sample, draw_sample, learning_order, reservoir_capacity
from minrisk.data.tables.table import Columns, Sparse, Table
from minrisk.models.default.bag_terms import WeightedCounts, WeightedText, WeightedTokens
from minrisk.models.default.coded_sample import CodedSample
from minrisk.models.default.judged_rows import JudgedRows
from minrisk.models.default.learn_bags import Bag, freeze_bag, judge_bag
from minrisk.models.default.learn_tabular import learn_tabular
from minrisk.models.default.learn_trees import corrected, promises_gain
from minrisk.models.default.learn_weights import FINE_TOLERANCE, TermWeights
from minrisk.models.default.memorising import (
    are_separate_cases,
    has_separate_cases,
    known_entities,
    without_memorising,
)
from minrisk.models.factor import Factor
from minrisk.models.monotone import signs_of
from minrisk.models.plans import Plan, Recipe
from minrisk.models.textbook.naive import FAMILIES, columns_of, plan_naive

# The size of the sample: these bound the time of a fit.
MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 36_000, 2_000, 1_500_000
_WORTH_MORE = 1.1  # a table with this many times those rows gets a larger sample for its trees
_FEWEST_TO_WEIGH = 12
# Learning works on each cell this many times more than counting does.
WORK_A_CELL = 30


def plan_weighted(
    table: Table,
    labels: Labels,
    kinds: tuple[str, ...],
    recipe: Recipe,
    related: Relatedness | None,
) -> list[Factor]:
    seed, signs = recipe.seed, signs_of(recipe, table, kinds)
    order = learning_order(table, labels, columns_of(kinds, FAMILIES), seed)

    def of_kinds(*wanted: str) -> Columns:
        return tuple(column for column in order if kinds[column] in wanted)

    flags = of_kinds("bernoulli")
    bags: list[Bag] = [WeightedText((column,)) for column in of_kinds("text")]
    bags += [WeightedTokens(bag.columns, tokens) for tokens in ("pairs", "letters") for bag in bags]
    if counts := columns_of(kinds, ["multinomial"]):
        bags.append(WeightedCounts(counts, presence=False))
    if flags and isinstance(table.cells, Sparse):
        bags.append(WeightedCounts(flags, presence=True))
        flags = ()
    binned = {*flags, *measured_columns(kinds)}
    numbers, categories = tuple(j for j in order if j in binned), of_kinds("categorical")
    if labels.groups is not None and (labels.groups == labels.groups[0]).all():
        raise MinriskError("All rows are of one group, so none can judge the others. Give several.")
    width = max(len(numbers) + len(categories), table.size / table.n_rows / 4)
    most = int(min(max(_MOST_CELLS / max(width, 1), _FEWEST_ROWS, 4 * labels.n_classes), MOST_ROWS))
    sample = draw_sample(table, labels, order, most, seed)
    if labels.n_classes < 2 or max(sample.table.n_rows, sample.represents.sum()) < _FEWEST_TO_WEIGH:
        if signs:
            raise refusal("{--monotone} needs at least {n} rows. Give more.", n=_FEWEST_TO_WEIGH)
        return plan_naive(kinds, lambda: sample)
    work = sample.table.n_rows * width * labels.n_classes * WORK_A_CELL
    with job_of(work), single_threaded_blas():
        learn = partial(
            _learn,
            numbers=numbers,
            flags=flags,
            categories=categories,
            bags=bags,
            signs=signs,
            seed=seed,
        )
        plan = Plan(Recipe("auto", seed=seed), table.names, kinds, tuple(learn(sample)))
        if isinstance(table.cells, Sparse) or has_separate_cases(sample):
            return list(plan.factors)
        entities, known = None, list[Factor]()
        if related is None and labels.groups is None:
            plan, entities, known = without_memorising(plan, sample, numbers + categories, learn)
        elif related and related.id_column in numbers + categories:
            assert related.id_column is not None
            known = known_entities(plan, sample, related.id_column)
        known = [each for each in known if signs.keys().isdisjoint(each.columns)]
        is_long = sample.distinct_rows * width > _MOST_CELLS
        if is_long and not promises_gain(plan, sample.grouped(entities)):
            return [*plan.factors, *known]
        if entities is None and sample.distinct_rows > _WORTH_MORE * most:
            sample = draw_sample(table, labels, order, reservoir_capacity(table), seed)
        return [*corrected(plan, sample.grouped(entities)).factors, *known]


def fallback_notices(plan: Plan) -> Iterator[Notice]:
    """One notice if the default model had too little to learn from, and so is naive Bayes."""
    if plan.recipe.model == "auto" and type(plan.factors[0]) in FAMILIES.values():
        yield Notice("too-few-rows", rows=_FEWEST_TO_WEIGH)


def measured_columns(kinds: tuple[str, ...]) -> Columns:
    """Those of every family that has no terms of its own here. They are binned as numbers."""
    return columns_of(kinds, FAMILIES.keys() - {"bernoulli", "categorical", "multinomial", "text"})


def _learn(
    sample: Sample,
    numbers: Columns,
    flags: Columns,
    categories: Columns,
    bags: list[Bag],
    signs: dict[int, int],
    seed: int,
) -> list[Factor]:
    code = partial(CodedSample.of, numbers=numbers, flags=flags, categories=categories, signs=signs)
    coded, cases = code(sample) if numbers or categories else None, sample.cases
    entropy = float("inf") if bags or not coded else coded.entropy()
    measured = coded is not None and coded.is_measured()
    if sample.labels.groups is None and not are_separate_cases(sample, entropy, measured):
        cases = np.ones(len(cases))
        if len(np.unique(sample.contents)) < len(cases):  # a twin of another class is as telling
            sample = sample.grouped(scramble(sample.contents + np.uint64(seed)))
            coded = coded and code(sample)
    rows = JudgedRows.of(sample, cases)
    weights = TermWeights(rows, seed)
    judged = [judge_bag(rows, sample.table, bag) for bag in bags]
    for _, terms in judged:
        weights.add(terms)
    factors = (
        learn_tabular(sample, coded, rows, weights, sample.distinct_rows, seed) if coded else []
    )
    if not coded:
        weights.fit(FINE_TOLERANCE)
    return factors + list(filter(None, (freeze_bag(bag, weights) for bag, _ in judged)))
