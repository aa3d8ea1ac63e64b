"""The settings of the default model, with one class for each stage of learning.

`Tuning` turns counts into evidence, so each model stores its own. The other classes only steer
learning, and can change without touching a stored model. None of them is an option for users.

Each field's description ends with the origin of its value:

- *Budget*: it bounds time or memory.
- *Empirical*: it is a round value that was settled while the model as a whole was measured with
  benchmarks/accuracy.py. Run that benchmark after changing it.
- *Simulated*: it was set on simulated surveys and frequency tables.
- *Numerical*: it keeps a calculation finite or a solver stable.
- *Derived*: it follows from the reason that is given.
"""

from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from minrisk.base.arrays import Floats, ratio

_Positive = Annotated[float, msgspec.Meta(gt=0)]


class Tuning(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The smoothing that turns a model's counts into evidence.

    The defaults are what format 1 of the model file meant, so they never change. To tune new
    models, give `TUNING` other values.
    """

    strength: _Positive = 8.0
    """The pseudo-count that shrinks a cell toward the coarser one around it, in rows. Empirical."""
    fine_strength: _Positive = 24.0
    """The same for a number's finer bins, which mostly repeat its coarser ones. Empirical."""
    word_strengths: tuple[_Positive, _Positive] = (0.25, 4.0)
    """A word's light and heavy pseudo-counts, in occurrences per class. Empirical."""
    least_probability: _Positive = 1e-9
    """The lowest probability that counts can give a class. Numerical."""
    freedom: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 10
    """The degrees of freedom of a mixture's Student-t components. Empirical."""
    ridge: _Positive = 0.002
    """The share of a feature's second moment that is added to its variance. Empirical."""
    least_variance: _Positive = 1e-4
    """The amount that is added to each standardised feature's variance. Numerical."""
    squash: _Positive = 3.0
    """The scale s, in nats, at which a mixture's log posterior L becomes -s log(1 - L / s). That
    is the same near 0, but does not believe a far tail. Empirical."""
    least_odds: _Positive = 1e-30
    """The lowest probability that a mixture can give a class. Numerical."""

    def strength_at(self, resolution: int) -> float:
        """Return the pseudo-count, in rows, of a number's bins at this resolution."""
        return self.strength if resolution == 0 else self.fine_strength

    def smoothed_posterior(self, counts: Floats, parent: Floats, strength: float) -> Floats:
        """Return p(class | cell) for counts[classes, cells], shrunk toward the parent's posterior.

        This is the m-estimate (n_class + m parent) / (n + m), where m is the `strength`.
        """
        smoothed = counts + strength * parent
        return np.maximum(ratio(smoothed, smoothed.sum(axis=0)), self.least_probability)

    def class_shares(self, totals: Floats) -> Floats:
        """Return each class's share of totals[classes], with shape [classes, 1]."""
        return np.maximum(ratio(totals, totals.sum()), self.least_probability)[:, None]


@dataclass(frozen=True)
class SamplingSettings:
    """How much of a table the terms are learnt on."""

    max_rows: int = 36_000
    """The most distinct rows in the sample. Budget."""
    max_cells: int = 1_500_000
    """The most rows times columns in the sample. Budget."""
    min_rows: int = 2_000
    """The rows that the sample may hold however wide the table is. Empirical."""
    min_rows_per_class: int = 4
    """The same for each class, for tables with very many classes. Empirical."""
    sparse_values_per_column: int = 4
    """The stored values in a row that cost about as much as one binned column. Budget."""
    min_rows_to_weight: int = 12
    """The fewest rows from which weights are learnt. Fewer get naive Bayes. Empirical."""
    max_validation_rows: int = 12_000
    """The most rows on which the terms' held-out evidence is worked out. Budget."""
    max_validation_cells: int = 160_000
    """The most such rows times the classes after the first. Budget."""
    max_tokens: int = 100_000
    """The most word pairs, or runs of letters, in a vocabulary. Budget."""
    max_token_cells: int = 2_000_000
    """The most such tokens times classes. Budget."""
    work_per_cell: int = 30
    """About how many times more work learning spends on a cell than counting does. Budget."""


@dataclass(frozen=True)
class BinningSettings:
    """How a number is cut into nested bins, and how levels are merged for the column groups."""

    max_bins: int = 254
    """The most fine bins or listed levels. Derived: with a gap and an unseen level, a code then
    fits a byte."""
    groups_per_bin: int = 8
    """The groups in each bin of a number that has one value for each group. Empirical."""
    min_group_bins: int = 8
    """The fewest bins of such a number. Empirical."""
    supervised_resolutions: int = 4
    """The rounds of cuts that the labels choose, which give 2, 4, 8 and 16 bins. Empirical."""
    fine_edges_per_cut: int = 5
    """The next resolution also cuts at one in this many fine edges, for about 60 bins.
    Empirical."""
    min_cut_gain: float = 5.0
    """The nats, beside half a nat per class, by which a cut beats the best of many chance cuts.
    Empirical."""
    wide_columns: int = 64
    """The number of columns from which that threshold grows faster. Empirical."""
    smoothing_only_resolutions: tuple[int, ...] = (1, 3)
    """The resolutions that smooth the next finer one, but add nothing as terms. Empirical."""
    ranking_resolutions: tuple[int, ...] = (0, 2)
    """The resolutions by whose gain the columns are ranked. Empirical."""
    max_batch_cells: int = 2000
    """The most columns times classes that are cut at a time. Budget."""
    continuous_bins_per_row: float = 0.6
    """The bins per row from which a number counts as continuous. Empirical."""
    min_nominal_edges: int = 16
    """The fewest edges of a whole number that is also tried as a category. Derived: the supervised
    bins can tell fewer values apart."""
    min_cases_per_level: int = 3
    """The mean number of cases that each value of such a number needs. Empirical."""
    unsupervised_bins: tuple[int, ...] = (3, 6)
    """The numbers of quantile bins that column groups also try. Derived: their edges fall between
    those of the halvings, which smooths the sum."""
    min_unsupervised_codes: int = 11
    """The fewest codes of a number that gets those bins. Empirical."""
    max_code_share: float = 0.125
    """The largest share of the rows for which one code counts in those quantiles. Empirical."""
    common_levels: int = 15
    """The most frequent levels that keep a bin of their own in a column group. Empirical."""
    min_rows_to_sort_level: int = 20
    """The rows that a level needs to be merged by its classes. A rarer one would carry its own
    labels into the column groups. Empirical."""
    level_pseudo_count: int = 5
    """The rows that shrink a level's class shares toward the prior for that merging. Empirical."""


@dataclass(frozen=True)
class SelectionSettings:
    """What a term must show to get a weight.

    Each weight has an L1 penalty. A z threshold adds that many standard errors of the term's
    gradient to the penalty, so a term that fits by chance keeps the weight 0.
    """

    base_penalty: float = 1.0
    """The L1 penalty of an ordinary term, in nats per unit of weight. Empirical."""
    costly_term_penalty: float = 0.001
    """The share of the loss that is added for a block, which is slow to predict with, and for a
    number as a category. Empirical."""
    informative_gain: float = 2.0
    """The held-out gain from which a column is informative, in nats. Empirical."""
    presumed_informative: float = 0.3
    """The pseudo-count of informative columns, which matters where there is none. Empirical."""
    column_z_threshold: float = 0.7
    """The least z threshold of a single column's term, in standard errors. Empirical."""
    strict_z_threshold: float = 1.2
    """The z threshold where no column is surely informative, and for a number as a category, in
    standard errors. Empirical."""
    search_z_threshold: float = 5.0
    """The further z threshold of a term that a search found, while nothing is explained, in
    standard errors. Empirical."""
    search_decay_power: int = 8
    """That threshold is scaled by this power of the share of the loss that is left. Empirical."""
    min_large_block_weight: float = 0.03
    """The weight under which a large mixture is not worth its time. Budget."""
    spare_terms: int = 60
    """The terms of weight 0 that are kept, as later terms may make them useful. Budget."""
    max_column_terms: int = 360
    """The most terms of single columns that get a weight of their own. Budget."""
    max_term_cells: int = 25_000_000
    """The most values, over all validation rows and classes, that those terms hold. Budget."""
    max_searched_columns: int = 64
    """The most columns that may join column groups, or be tried as categories. Budget."""


@dataclass(frozen=True)
class SolverSettings:
    """How the terms' weights are fitted, by projected quasi-Newton steps."""

    rough_tolerance: float = 1e-3
    """The share of the loss that a step must promise while terms are still added. Budget."""
    fine_tolerance: float = 2e-5
    """The same for the final fit. Budget."""
    min_step_gain: float = 0.02
    """The nats that a step must promise beside that share. Budget."""
    min_ridge: float = 1.0
    """The least precision of the normal prior on each weight. Empirical."""
    max_ridge: float = 10.0
    """The greatest such precision. Where much noise is left, a tight prior makes alike terms
    share a weight, so that the reasons do not hang on the seed. Empirical."""
    loss_per_ridge: float = 200.0
    """The nats of loss for each unit of that precision, between its bounds. Empirical."""
    intercept_ridge: float = 4.0
    """The precision of the prior on each intercept: a deviation of 0.5 nats. Empirical."""
    hessian_draws: int = 5000
    """The pairs of a row and a class from which the Hessian is estimated. Budget."""
    hessian_refresh: float = 0.85
    """The Hessian is estimated again when the loss has fallen to this share. Budget."""
    hessian_damping: float = 1e-3
    """The share by which the Hessian's diagonal is raised. Numerical."""
    max_steps: int = 40
    """The most Newton steps of one fit. Budget."""
    max_backtracks: int = 12
    """The most times that a step is shortened before the fit ends. Budget."""
    backtrack_divisor: int = 3
    """The factor by which a step is shortened each time. Numerical."""
    max_alternations: int = 8
    """The most turns of fitting the intercepts and then the weights. Budget."""
    intercept_steps: int = 2
    """The Newton steps on the intercepts in each turn. Budget."""
    max_pivots: int = 100
    """The most pivots that find one non-negative step. Budget."""
    pivot_patience: int = 5
    """The block pivots without progress after which single pivots are used. Numerical."""


@dataclass(frozen=True)
class BlockSettings:
    """The features, sizes and centres of the blocks."""

    max_features: int = 200
    """The most features that any block reads. Budget."""
    max_mixture_features: int = 64
    """The most features of any block but the plain linear discriminant. Budget."""
    min_mixture_features: int = 16
    """The features under which a mixture gives up components instead. Empirical."""
    large_components: int = 32
    """The components per class of the large mixture. Empirical."""
    max_moment_cells: float = 2e6
    """The most classes times squared features of the linear discriminant. Budget."""
    table_work: float = 1.2e9
    """The multiplications that a mixture may spend on the whole table. Budget."""
    min_row_work_per_class: int = 3_000
    """The multiplications per class that it may spend on a row of any table. Budget."""
    max_row_work: int = 80_000
    """The most multiplications that it may spend on a row. Budget."""
    min_indicator_rows: int = 5
    """The rows that a level or a gap needs to become a feature. Empirical."""
    max_standard_score: int = 4
    """The bound on a bin's standard score, in standard deviations. Empirical."""
    max_feature_value: int = 6
    """The bound on a number's feature, in standard deviations. Empirical."""
    folds: int = 3
    """The folds that cross-validate a block. Budget."""
    small_sample_folds: int = 5
    """The same for a small sample. Empirical."""
    small_sample_rows: int = 2000
    """The rows under which a sample is small. Budget."""
    min_rows_per_component: int = 10
    """The rows of its class that each component needs. Empirical."""
    kmeans_rounds: int = 4
    """The rounds of k-means that place the centres. Budget."""
    kmeans_rows: int = 300
    """The rows of a class that k-means sees, beside those for each component. Budget."""
    kmeans_rows_per_component: int = 25
    """The further rows that it sees for each component. Budget."""


@dataclass(frozen=True)
class GroupSearchSettings:
    """The search for column groups: randomised greedy chains, and then a beam search."""

    max_cells: int = 4096
    """The most cells of a column group. Budget."""
    max_class_cells: int = 65_536
    """The most cells times classes. Budget."""
    coarse_bins: int = 5
    """The most bins of a coarse binning. Derived: it has four bins and one for gaps."""
    chains: int = 6
    """The chains that are grown, each from another of the best columns. Empirical."""
    max_chain_length: int = 16
    """The most binnings in a chain. Empirical."""
    chain_residuals: int = 1500
    """The residuals that are drawn to choose a chain's next binning. Budget."""
    min_chain_candidates: int = 40
    """A chain tries a random half of the binnings, but at least this many. Empirical."""
    min_chain_jitter: float = 0.4
    """A binning's merit is scaled by a uniform draw from this up to 1. Empirical."""
    bin_count_offset: float = 0.9
    """A binning's merit is its gain over log2(bins - this). Derived: one bin is for gaps, and the
    divisor must stay above 0."""
    rounds: int = 2
    """The rounds of the beam search. Empirical: two more lower the log loss score by 0.002."""
    round_residuals: int = 3000
    """The residuals that are drawn in each round. Budget."""
    max_fine_parents: int = 24
    """The number of parents above which the first round tries only coarse binnings. Budget."""
    extensions_per_parent: int = 4
    """The most extensions of one column group in a round. Budget."""
    extensions_per_round: int = 30
    """The most extensions that are offered a weight in a round. Budget."""
    beam_width: int = 12
    """The new column groups that the next round extends. Budget."""
    revisited: int = 6
    """The older column groups, drawn at random, that it extends too. Budget."""
    spare_terms: int = 20
    """The terms of weight 0 that are kept between rounds. Budget."""
    extension_z_threshold: float = 3.0
    """The standard deviations of noise by which an extension must gain. Empirical."""
    min_z_threshold: float = 0.2
    """The least z threshold of a column group's weight, in standard errors. Empirical."""
    max_selection_z: float = 3.0
    """The most standard errors that are added for being the best of many. Empirical."""
    max_noise: float = 0.7
    """The loss per row, in nats, at which labels are pure noise. Derived: it is about log 2."""
    noisy_rows: int = 2000
    """The rows from which that addition falls in inverse proportion. Empirical."""


@dataclass(frozen=True)
class PairSettings:
    """The search for differences and ratios of two numbers, which the trees may then split on."""

    max_columns: int = 8
    """The most informative numbers, of which all pairs are tried. Budget."""
    max_correlated_columns: int = 40
    """The most informative numbers, among which the closely related ones are found. Budget."""
    correlated_pairs: int = 12
    """The most closely related pairs that are tried too. Budget."""
    min_edges: int = 8
    """The fewest edges of a number that is paired. Trees join fewer values well. Empirical."""
    max_rows: int = 12_000
    """The rows on which the pairs are compared. Budget."""
    bins: int = 16
    """The quantile bins by which a pair is judged. Empirical."""
    edge_rows: int = 1000
    """The rows from which those quantiles are taken. Budget."""
    ridge: float = 2.0
    """The Hessian that is added to each bin's, so that sure rows gain little. Empirical."""
    max_negative_share: float = 0.1
    """The share of a divisor's values that may be negative, as refunds are. Empirical."""
    max_spread_ratio: float = 10.0
    """The most by which two numbers' spreads may differ for their difference to be tried. Derived:
    beyond that, it is nearly the wider number."""
    min_gain: float = 0.001
    """The share of the loss that a pair must gain. Empirical."""
    z_threshold: float = 2.0
    """The standard deviations of noise by which it must gain. Empirical."""
    max_pairs: int = 6
    """The most pairs that are kept. Budget."""
    steps_an_octave: int = 2**14
    """Values are rounded to this share of a power of two before they are cut. Numerical."""


@dataclass(frozen=True)
class BoostingSettings:
    """The gradient-boosted trees."""

    min_rows: int = 200
    """The fewest rows on which trees are tried. Empirical."""
    max_classes: int = 30
    """The most classes for which trees are tried. Budget."""
    resample_ratio: float = 1.1
    """A table with this many times the sample's rows is passed over again for its trees. Budget."""
    evidence_folds: int = 3
    """The folds that give the out-of-fold evidence from which the trees start. Budget."""
    min_log_posterior: float = -15.0
    """The floor of that evidence's log posterior, in nats. Numerical."""
    initial_evidence_share: float = 0.5
    """The share of the evidence from which the trees start. Empirical: trees that may replace some
    of the evidence do better than trees that must add to all of it."""
    learning_rate: float = 0.2
    """The share of each tree's Newton step that is taken, up to the reference rows. Empirical."""
    rate_power: float = 0.2
    """The power of the rows by which it grows, as more rows make each step surer. Budget."""
    max_learning_rate: float = 0.25
    """The share at which it stops growing. Empirical."""
    max_rows: int = 2_500_000
    """The most rows that the trees learn from. Budget."""
    max_cells: int = 110_000_000
    """The most such rows times columns. Budget."""
    max_score_cells: int = 10_000_000
    """The most such rows times classes. Budget."""
    min_class_weight: float = 1e-3
    """The weight of a class that none of those rows has. Numerical."""
    trimmed_weight_quantile: float = 0.999
    """The quantile at which weights are trimmed, for the effective sample size alone. Empirical."""
    reference_rows: int = 40_000
    """The rows from which the trees grow in size, and their ridge with them. Empirical."""
    depth: int = 8
    """The most levels of a tree, up to that many rows. Empirical."""
    width: int = 8
    """The most splits on each of its levels. Empirical."""
    width_power: float = 0.2
    """The power of the rows by which that width grows. Empirical."""
    depth_per_doubling: int = 2
    """The levels that a tree gains each time that its width doubles. Empirical."""
    tiny_rows: int = 1500
    """The rows under which the trees are narrow, and are given up sooner. Budget."""
    tiny_width: int = 3
    """The width of such a tree. Empirical."""
    tiny_patience: int = 4
    """The patience with such trees. Empirical."""
    rows_per_bin: int = 50
    """A tree merges a number's fine bins until each has about this many rows. Empirical."""
    min_bins: int = 32
    """The bins that it leaves however few the rows are. Empirical."""
    ridge: float = 20.0
    """The L2 penalty on a node's value at the reference rows, in units of the Hessian. It grows in
    proportion to the rows. Empirical."""
    min_ridge: float = 5.0
    """The least such penalty. Empirical."""
    least_gain: float = 1.0
    """The least gain of a split, which is twice the fall in log loss, in nats. Empirical."""
    column_share: float = 0.85
    """The share of the columns that is drawn for each tree, up to the reference rows. Empirical."""
    large_column_share: float = 0.7
    """The same for more rows. Budget."""
    min_columns: int = 8
    """The fewest columns that are drawn, where there are that many. Empirical."""
    subsample: float = 0.5
    """The share of the rows that is drawn for each tree. Empirical."""
    ample_subsample_rows: int = 50_000
    """The drawn rows from which a smaller share will do. Budget."""
    large_subsample: float = 0.3
    """That smaller share. With less, the trees fit the noise of the draw. Empirical."""
    min_subsample_rows: int = 2000
    """The fewest rows that are drawn for a tree, where there are that many. Empirical."""
    target_hessian: float = 0.1
    """The mean Hessian toward which the derivatives are scaled up. Where the posterior is nearly
    always sure, a tree's fixed ridge would otherwise drown what is left. Empirical."""
    max_derivative_scale: float = 20.0
    """The largest factor of that scaling. Empirical."""
    max_rounds: int = 500
    """The most rounds of one ensemble. Budget."""
    max_trees: int = 1500
    """The most trees of one ensemble. Budget."""
    patience: int = 7
    """The rounds that boosting goes on past `overshoot` times its best round. Empirical."""
    overshoot: float = 1.1
    """That multiple of the best round. All rounds are kept, as the mean of several ensembles bears
    more rounds than each does. Empirical."""
    min_round_gain: float = 1e-4
    """The nats per row by which a round must beat the best. Without it, a table that is learnt
    perfectly would never stop. Budget."""
    validation_folds: int = 8
    """The folds, of which each ensemble holds out another for early stopping. Empirical."""
    max_validation_rows: int = 40_000
    """The rows that a fold may have. A larger table gets more folds. Empirical."""
    ensembles: int = 2
    """The ensembles that are averaged. Budget."""
    small_sample_ensembles: int = 4
    """The same for a small sample, which needs more to tell when to stop. Empirical."""
    small_sample_rows: int = 4000
    """The rows under which a sample is small. Budget."""
    min_validation_share: float = 0.005
    """The share of the rows that a held-out fold must exceed, despite uneven groups. Empirical."""
    max_validation_share: float = 0.75
    """The share of the rows that a held-out fold must stay under. Empirical."""
    blend_ridge: float = 10.0
    """The precision of the prior on the weights that blend evidence and trees. Empirical."""
    blend_steps: int = 5
    """The steps that fit those weights, and then the intercepts. Budget."""
    max_blend_step: float = 0.3
    """The most that one step changes such a weight. Numerical."""
    z_threshold: float = 1.0
    """The standard errors by which the model with trees must win. Empirical."""
    early_z_threshold: float = 0.0
    """The same for a small sample's first ensembles, or the others are not grown. Budget."""
    trial_folds: int = 3
    """The folds of a large table's trial run, which holds out one. Empirical."""
    trial_rounds: int = 6
    """The rounds of the trial run. Budget."""
    trial_step: float = 0.25
    """The share of the trial's step that is judged. Empirical."""
    trial_z_threshold: float = 1.5
    """The standard errors by which it must gain. Empirical."""


@dataclass(frozen=True)
class MemorisingSettings:
    """When equal rows are separate cases, and when a model has memorised unmarked entities.

    A *pattern* is one combination of cell values. It is *pure* if all its cases have one class.
    """

    min_single_share: float = 0.7
    """The share of the rows that occur once, from which repeats may be chance. Simulated."""
    max_frequent_share: float = 0.05
    """The share of the rows that occur over twice, under which that holds. Simulated."""
    crowded_entropy: float = 3.0
    """Under e to this power possible rows for each one seen, equal rows arise by chance. It is in
    nats. Simulated."""
    contested_share: float = 0.2
    """The share of the rows that recur with another label, over which they are cases. Simulated."""
    few_rows: int = 200
    """The rows under which the entropy cannot tell. Simulated."""
    few_patterns: int = 32
    """The patterns up to which a pattern has no neighbours to confirm it. Simulated."""
    excess_pure_share: float = 0.03
    """The share of the patterns that chance would mix, which may still be pure. Simulated."""
    nearly_pure_share: float = 0.03
    """The share of a nearly pure pattern's cases that are of other classes. Simulated."""
    nearly_pure_ratio: float = 0.25
    """The nearly pure patterns for each pure one, over which purity has a cause. Simulated."""
    pure_weight_ratio: float = 0.8
    """The ratio of a pure pattern's weight to a mixed one's, under which it is light. Simulated."""
    few_mixed_share: float = 0.05
    """The share of the patterns under which mixed ones are few. Simulated."""
    min_pattern_share: float = 0.8
    """The patterns per distinct row, under which a table is one of frequencies. Empirical."""
    min_intraclass_correlation: float = 0.3
    """The correlation within entities under which memorising changes little. Empirical."""
    min_kept_gain: float = 0.7
    """The share of its gain that a model must keep on new entities. Empirical."""
    min_probability: float = 1e-6
    """The floor of a cross-validated probability. Numerical."""


@dataclass(frozen=True)
class MeaningSettings:
    """The terms of a text's meaning."""

    shrinkage_strengths: tuple[float, ...] = (0.5, 4.0, 32.0)
    """The rows per dimension that a sphere counts as, one for each pair of terms. Empirical."""
    folds: int = 5
    """The folds from which the held-out evidence comes. Ten gain nothing. Empirical."""
    few_rows_per_class: int = 100
    """The mean rows in a class up to which `train` suggests an encoder. Empirical."""


TUNING = Tuning()
SAMPLING = SamplingSettings()
BINNING = BinningSettings()
SELECTION = SelectionSettings()
SOLVER = SolverSettings()
BLOCKS = BlockSettings()
GROUP_SEARCH = GroupSearchSettings()
PAIRS = PairSettings()
BOOSTING = BoostingSettings()
MEMORISING = MemorisingSettings()
MEANING = MeaningSettings()
