"""The features of each active entity at a cut-off, and its outcome after it.

`rows_at` divides the events at the cut-off in one place. The features are given only the earlier
ones, and so cannot leak.
"""

import re
from collections.abc import Collection, Iterator

import polars as pl
from msgspec.structs import replace

from minrisk.base.files.file_kinds import RECENCY
from minrisk.data.history.event_log import (
    CATEGORY,
    DAY,
    ENTITY,
    MOMENT,
    NUMBER,
    SPELLING,
    kept_name,
)
from minrisk.data.history.periods import YEAR, date_of, earlier, later
from minrisk.data.history.recipe import (
    CUTOFF,
    NO,
    OUTCOME,
    YES,
    CategoryColumn,
    HistoryRecipe,
)

# The number of whole days from an event's day to the cut-off, which is 1 for the day before.
_AGE = pl.col("\0age")
# For the first event of an entity's day, the days since its last day with an event.
_GAP = pl.col("\0gap")
# Whether an event is the first of its entity's day. The lines of one basket are one visit.
_IS_VISIT = pl.col("\0visit")

_SECOND_LAST = "days since the second last active day"
_THIRD_LAST = "days since the third last active day"
_LASTING = "lasting activity"
_MEAN_INTERVAL = "mean days between active days"
_IRREGULARITY = "irregularity of events"
_OVERDUE = "usual gaps since the last event"

# The names of numbers whose total would mean nothing.
_NO_TOTAL = re.compile(r"(?i)unit.?price|(?:^|[\W_])(?:age|balance|percent|rate|rating|score)$")
# Sums keep this many digits, which hides the order in which they were added up. Ratios keep fewer.
_SUM_DIGITS = 10
_RATIO_DIGITS = 3


def rows_at(
    events: pl.DataFrame, cutoff: int, recipe: HistoryRecipe, kept: tuple[str, ...] = ()
) -> pl.DataFrame:
    """Return a row of features for each entity that is active at the cut-off.

    `events` is a bucket of an `EventLog`. The result starts with its columns `ENTITY` and
    `SPELLING`, and ends with the last value of each `kept` column.
    """
    past = events.lazy().filter(pl.col(DAY) < cutoff, pl.col(DAY) >= cutoff - recipe.lookback)
    is_same_entity = pl.col(ENTITY) == pl.col(ENTITY).shift()
    gap = pl.when(is_same_entity).then(pl.col(DAY).diff())
    past = past.with_columns(
        (cutoff - pl.col(DAY)).alias(_AGE.meta.output_name()),
        pl.when(gap > 0).then(gap).alias(_GAP.meta.output_name()),
        gap.ne_missing(0).alias(_IS_VISIT.meta.output_name()),
    )
    rows = past.group_by(ENTITY).agg(
        _last(SPELLING).alias(SPELLING),
        *_features(recipe),
        *(_last(kept_name(column)).alias(kept_name(column)) for column in kept),
    )
    is_active = pl.col(RECENCY) <= cutoff - earlier(cutoff, recipe.active)
    active = rows.filter(is_active).collect()
    return active.insert_column(2, pl.lit(date_of(cutoff)).alias(CUTOFF))


def with_outcomes(
    rows: pl.DataFrame, events: pl.DataFrame, cutoff: int, recipe: HistoryRecipe
) -> pl.DataFrame:
    """Return the rows with their outcome: whether the entity has an event within the horizon."""
    coming = events.filter(pl.col(DAY) >= cutoff, pl.col(DAY) < later(cutoff, recipe.horizon))
    if recipe.outcome:
        coming = coming.filter(_is_outcome(recipe))
    happens = pl.col(ENTITY).is_in(coming[ENTITY].unique().implode())
    outcome = pl.when(happens).then(pl.lit(YES)).otherwise(pl.lit(NO))
    return rows.with_columns(outcome.alias(OUTCOME))


def feature_names(recipe: HistoryRecipe) -> list[str]:
    """Return the names of the features that are made of the log, in the order of the table."""
    return [name for names in features_by_subject(recipe) for name in names]


def features_by_subject(recipe: HistoryRecipe) -> list[list[str]]:
    """Return the names of each subject's features, such as those of recency or of one column."""
    return [[each.meta.output_name() for each in subject] for subject in _subjects(recipe)]


def missing_value_meanings(recipe: HistoryRecipe) -> dict[str, str]:
    """Return what a missing value means, for each feature that has one when events are few."""
    meanings = dict.fromkeys((_SECOND_LAST, _MEAN_INTERVAL, _OVERDUE), "only one active day")
    meanings |= dict.fromkeys((_THIRD_LAST, _IRREGULARITY), "only one or two active days")
    if recipe.outcome:
        meanings[_since_outcome_name(recipe.outcome)] = "no such event"
    return meanings


def growing_features(recipe: HistoryRecipe) -> list[str]:
    """Return the counts, totals and ages that look further back than training's log reached.

    They grow as the log gets longer, even if the entities behave as they did.
    """
    windows = {*recipe.windows, YEAR, recipe.lookback}
    endings = tuple(_within(window) for window in windows if window > recipe.needed_days)
    if not endings:
        return []
    unbounded = {_LASTING, *(_variety_name(each.name) for each in recipe.categories)}
    return [name for name in feature_names(recipe) if name.endswith(endings) or name in unbounded]


def feature_kinds(recipe: HistoryRecipe) -> dict[str, str]:
    """Return the kind of each feature, the joined ones too, so that none needs to be guessed."""
    kinds = dict.fromkeys(feature_names(recipe), NUMBER)
    kinds |= {_last_name(each.name): CATEGORY for each in recipe.categories if each.has_last_value}
    return kinds | recipe.joined.feature_kinds


def value_features(recipe: HistoryRecipe) -> dict[str, str]:
    """Return the features that show a column's own values, each with that column.

    The others depend on how many events there were and when, and so on the length of the log.
    """
    columns = {
        feature.meta.output_name(): column
        for column in recipe.numbers
        for feature in _number_values(column)
    }
    for category in recipe.categories:
        columns |= {each.meta.output_name(): category.name for each in _category_values(category)}
    return columns | {recipe.joined.feature_of(column): column for column in recipe.joined.kinds}


def features_without(recipe: HistoryRecipe, columns: Collection[str]) -> set[str]:
    """Return the features that would be left if both files lacked these columns."""
    joined_kinds = {name: kind for name, kind in recipe.joined.kinds.items() if name not in columns}
    smaller = replace(
        recipe,
        numbers=tuple(name for name in recipe.numbers if name not in columns),
        categories=tuple(each for each in recipe.categories if each.name not in columns),
        joined=replace(recipe.joined, kinds=joined_kinds),
    )
    return set(feature_kinds(smaller))


def _features(recipe: HistoryRecipe) -> Iterator[pl.Expr]:
    """Yield each feature as an aggregation of one entity's events, which are in order of time."""
    for subject in _subjects(recipe):
        yield from subject


def _subjects(recipe: HistoryRecipe) -> Iterator[Iterator[pl.Expr]]:
    """Yield the features of each subject."""
    yield _recency_features(recipe)
    yield _frequency_features(recipe)
    yield _rhythm_features(recipe)
    if recipe.outcome:
        yield _outcome_features(recipe)
    for column in recipe.numbers:
        yield _number_features(column, recipe)
    for category in recipe.categories:
        yield _category_features(category)


def _recency_features(recipe: HistoryRecipe) -> Iterator[pl.Expr]:
    """Yield the days since the latest visits, and since the first."""
    yield _AGE.last().alias(RECENCY)
    latest_first = _AGE.filter(_IS_VISIT).reverse()
    yield latest_first.slice(1, 1).first().alias(_SECOND_LAST)
    yield latest_first.slice(2, 1).first().alias(_THIRD_LAST)
    yield _AGE.first().alias(f"days since the first event {_within(recipe.lookback)}")


def _frequency_features(recipe: HistoryRecipe) -> Iterator[pl.Expr]:
    """Yield the counts of events and of the days with any, and the rate of those days."""
    horizon = recipe.horizon_days
    for window in (horizon, recipe.lookback):
        yield _AGE.le(window).sum().cast(pl.Int32).alias(f"events {_within(window)}")
    for window in recipe.windows:
        yield _visits(window).alias(f"active days {_within(window)}")
    # A new entity's rate is shrunk toward 0 by one more horizon, as a day shows no rate.
    rate = _IS_VISIT.sum() / (_AGE.first() + horizon) * horizon
    yield _ratio(rate).alias(f"active days per {_days(horizon)}")
    for half_life, name in ((horizon, "recent activity"), (4 * horizon, _LASTING)):
        decayed = (pl.lit(0.5).pow(_AGE / half_life) * _IS_VISIT).sum()
        yield _ratio(decayed).alias(name)
    yield _ratio(_visits(horizon) / rate).alias("trend of activity")


def _rhythm_features(recipe: HistoryRecipe) -> Iterator[pl.Expr]:
    """Yield how far apart the visits are, how regular, and how overdue the next one is."""
    yield _ratio(_GAP.mean()).alias(_MEAN_INTERVAL)
    yield _ratio(_GAP.std() / _GAP.mean()).alias(_IRREGULARITY)
    yield _ratio(_AGE.last() / _GAP.mean()).alias(_OVERDUE)
    # Counted back from the cut-off, each period is as long as the one that is predicted.
    period = (_AGE - 1) // recipe.horizon_days
    n_periods = period.first() + 1
    # One more period, without an event, keeps a new entity from looking perfectly regular.
    share = period.n_unique() / (n_periods + 1)
    yield _ratio(share).alias("share of periods with an event")


def _outcome_features(recipe: HistoryRecipe) -> Iterator[pl.Expr]:
    """Yield how recent and how frequent the kind of event that is predicted has been."""
    assert recipe.outcome is not None
    kind = " ".join(recipe.outcome)
    is_outcome = _is_outcome(recipe)
    yield _AGE.filter(is_outcome).last().alias(_since_outcome_name(recipe.outcome))
    for window in (recipe.horizon_days, recipe.lookback):
        count = (is_outcome & _AGE.le(window)).sum().cast(pl.Int32)
        yield count.alias(f"events with {kind} {_within(window)}")


def _number_features(column: str, recipe: HistoryRecipe) -> Iterator[pl.Expr]:
    """Yield a number's totals, its mean and its last value."""
    values = pl.col(column)
    if not _NO_TOTAL.search(column):
        for window in dict.fromkeys((recipe.horizon_days, YEAR)):
            total = values.filter(_AGE.le(window)).sum()
            yield _rounded(total).alias(f"total {column} {_within(window)}")
    yield from _number_values(column)


def _number_values(column: str) -> Iterator[pl.Expr]:
    """Yield a number's mean, and its last value, which is the mean of those at the last moment."""
    yield _rounded(pl.col(column).mean()).round_sig_figs(5).alias(f"mean {column}")
    yield _rounded(_latest(column).mean()).round_sig_figs(7).alias(_last_name(column))


def _category_features(category: CategoryColumn) -> Iterator[pl.Expr]:
    """Yield the features of a category's values, and the number of different ones."""
    yield from _category_values(category)
    if category.has_variety:
        variety = pl.col(category.name).drop_nulls().n_unique().cast(pl.Int32)
        yield variety.alias(_variety_name(category.name))


def _category_values(category: CategoryColumn) -> Iterator[pl.Expr]:
    """Yield a category's last value, and the shares of its common ones."""
    values = pl.col(category.name)
    if category.has_last_value:
        yield _last(category.name).alias(_last_name(category.name))
    for level in category.levels_with_share:
        yield _ratio((values == level).mean()).alias(f"share of {category.name} {level}")


def _is_outcome(recipe: HistoryRecipe) -> pl.Expr:
    """Return whether each event is of the kind that is predicted."""
    assert recipe.outcome is not None
    column, value = recipe.outcome
    return pl.col(column).eq_missing(value)


def _visits(window: int) -> pl.Expr:
    """Return the number of active days among the `window` days before the cut-off."""
    return (_IS_VISIT & _AGE.le(window)).sum().cast(pl.Int32)


def _latest(column: str) -> pl.Expr:
    """Return a column's values at the last moment at which it has any."""
    moments = pl.when(pl.col(column).is_not_null()).then(pl.col(MOMENT))
    return pl.col(column).filter(moments == moments.max())


def _last(column: str) -> pl.Expr:
    """Return a column's last value. A tie goes to the least, so the rows' order does not matter."""
    return _latest(column).min()


def _last_name(column: str) -> str:
    """Return the name of the feature that holds a column's last value."""
    return f"last {column}"


def _variety_name(column: str) -> str:
    """Return the name of the feature that counts a column's different values."""
    return f"different {column} values"


def _since_outcome_name(outcome: tuple[str, str]) -> str:
    """Return the name of the feature that holds the days since the predicted kind of event."""
    return f"days since the last {' '.join(outcome)}"


def _rounded(values: pl.Expr) -> pl.Expr:
    """Return a sum without the digits that depend on the order of adding."""
    return values.round(_SUM_DIGITS - 1).round_sig_figs(_SUM_DIGITS)


def _ratio(values: pl.Expr) -> pl.Expr:
    """Return a ratio in the few digits that read well in a reason."""
    return values.cast(pl.Float64).round_sig_figs(_RATIO_DIGITS)


def _days(count: int) -> str:
    """Return a number of days as it follows "the last" or "per"."""
    return {1: "day", YEAR: "year"}.get(count, f"{count} days")


def _within(window: int) -> str:
    """Return the words for the `window` days before the cut-off."""
    return f"in the last {_days(window)}"
