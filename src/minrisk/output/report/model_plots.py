"""Plots of a model: importances, effects, pairs, words, and one row's waterfall."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.ticker import FuncFormatter, MaxNLocator

from minrisk.base.arrays import Floats, ratio
from minrisk.base.formatting import percent
from minrisk.data.tables.labels import Label
from minrisk.data.tables.levels import GAP
from minrisk.data.tables.table import day_text
from minrisk.explaining.effects import Effect, Pair
from minrisk.models.transforms.bins import upper_end
from minrisk.output.report.plots import FAINT, INK, NEGATIVE, POSITIVE, finish, new_axes, short

_MOST_CLASSES, _MOST_BARS, _MOST_STEPS = 5, 15, 12
_EVERY_BAR = 31  # so that the days of a month are all shown
_FEW_NUMBERS = 6  # drawn as bars
_SKEWED = 0.04  # with the median this near the lower end, the axis is logarithmic
_ROUND_FACTORS = [1.05, 1.1, 1.2, 1.5, 2, 3, 5, 10, 20, 50, 100, 300, 1e3]
_ROUND_FACTORS += [10.0**power for power in (4, 6, 9, 12, *range(20, 301, 10))]
_SPREAD, _SPREAD_HEIGHT = "#e1e6eb", 0.22


def bar_axes(bars: int, ax: Axes | None = None) -> Axes:
    return new_axes(max(1.6, 0.9 + 0.22 * bars)) if ax is None else ax


def draw_bars(
    names: Sequence[object], sizes: Sequence[float] | Floats, title: str, ax: Axes | None = None
) -> Axes:
    ax = bar_axes(len(names), ax)
    ax.barh(range(len(names)), sizes, color=NEGATIVE, height=0.65)
    finish(ax, title, "")
    _name_rows(ax, names)
    return ax


def draw_importance(importance: Mapping[str, float], ax: Axes | None = None) -> Axes:
    """Draw the most important columns as bars, the longest first."""
    names = sorted(importance, key=lambda name: -importance[name])[:_MOST_BARS]
    return draw_bars(names, [importance[name] for name in names], "Mean shift of the log-odds", ax)


def _name_rows(ax: Axes, names: Sequence[object], notes: Sequence[str] | None = None) -> None:
    labels = [short(name) + note for name, note in zip(names, notes or [""] * len(names))]
    ax.set_yticks(range(len(names)), labels, parse_math=False)
    ax.grid(axis="y", visible=False)
    ax.set_ylim(len(names) - 0.4, -0.6)


def _as_factors(axis: Any) -> None:
    """Label log-odds by round factors on the odds."""
    low, high = axis.get_view_interval()
    ticks, apart = [0.0], (high - low) / 7
    for sign in 1, -1:
        last = 0.0
        for size in np.log(_ROUND_FACTORS):
            if size - last >= apart and low <= sign * size <= high:
                ticks.append(sign * (last := size))
    signs = ("\N{MULTIPLICATION SIGN}" if tick >= 0 else "\N{DIVISION SIGN}" for tick in ticks)
    axis.set_ticks(
        ticks,
        [f"{sign}{np.exp(abs(tick)):,.4g}".replace("e+", "e") for sign, tick in zip(signs, ticks)],
    )


def _shown(log_odds: Floats, classes: Sequence[Label], focus: Label | None) -> dict[int, str]:
    """The position and colour of the class in focus, or else of those that move most."""
    if focus is not None:
        return {classes.index(focus): POSITIVE}
    swings = np.abs(log_odds).reshape(-1, len(classes)).mean(axis=0)
    return {int(k): class_colour(k) for k in np.argsort(-swings)[:_MOST_CLASSES]}


def class_colour(position: int) -> str:
    """The same in every plot. The strong ten come first."""
    return to_hex(colormaps["tab20"](2 * position % 20 + position // 10 % 2))


def _odds_title(focus: Label | None) -> str:
    return "Odds of each class" if focus is None else f"Odds of {short(focus)}"


def draw_effect(
    effect: Effect, classes: Sequence[Label], focus: Label | None, ax: Axes | None = None
) -> Axes:
    shown = _shown(effect.log_odds, classes, focus) if len(effect.values) else {0: POSITIVE}
    if effect.values.dtype == object or len(effect.values) <= _FEW_NUMBERS:
        ax, handles = _bars(effect, shown, ax)
        names = _odds_title(focus), ""
    else:
        handles = _curves(effect, shown, ax := new_axes(2.8) if ax is None else ax)
        names = short(effect.name), _odds_title(focus)
    legend = [(each, short(classes[k], 16)) for each, k in zip(handles, shown) if focus is None]
    finish(ax, *names, legend, ncols=3, columnspacing=0.8, handlelength=1)
    return ax


def _bars(effect: Effect, shown: dict[int, str], ax: Axes | None) -> tuple[Axes, list[Any]]:
    count = len(effect.values) if len(effect.values) <= _EVERY_BAR else _MOST_BARS
    names, shares, sizes = effect.labels[:count], effect.shares[:count], effect.log_odds[:count]
    if effect.gap is not None:
        names, shares, sizes = (
            [*names, GAP],
            np.append(shares, effect.gap_share),
            np.vstack([sizes, effect.gap]),
        )
    ax, handles = bar_axes(len(names) * (1 + len(shown) // 2), ax), []
    for number, (k, colour) in enumerate(shown.items()):
        places = np.arange(len(names)) + 0.7 * ((number + 0.5) / len(shown) - 0.5)
        colours = np.where(sizes[:, k] > 0, POSITIVE, NEGATIVE) if colour == POSITIVE else colour
        handles.append(ax.barh(places, sizes[:, k], 0.7 / len(shown), color=colours))
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.set_xlim(min(ax.get_xlim()[0], -0.12), max(ax.get_xlim()[1], 0.12))
    _name_rows(ax, names, [f"  \N{MIDDLE DOT} {percent(share)}" for share in shares])
    _as_factors(ax.xaxis)
    return ax, handles


def _curves(effect: Effect, shown: dict[int, str], ax: Axes) -> list[Any]:
    x = effect.values
    cuts = (x[1:] + x[:-1]) / 2 if effect.edges is None else np.array(effect.edges)
    ends = np.r_[
        min(x[0], cuts[0] - np.diff(cuts[:2])[0] / 2),
        cuts,
        max(x[-1], cuts[-1] + np.diff(cuts[-2:])[0] / 2),
    ]
    middle = x[np.searchsorted(np.cumsum(effect.shares), effect.shares.sum() / 2)]
    if 0 <= x[0] < middle < _SKEWED * ends[-1]:
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(middle)))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(3 if effect.is_date else 5))
    ax.xaxis.set_major_formatter(
        FuncFormatter(lambda v, _: day_text(round(v)) if effect.is_date else f"{v:,.10g}")
    )
    # The rows' density on the axis as it is drawn. A value that many share would dwarf the rest.
    density = ratio(effect.shares, np.diff(ax.xaxis.get_transform().transform(ends)))
    heights = np.minimum(ratio(density, 1.5 * np.quantile(density, 0.9)), 1) * _SPREAD_HEIGHT
    ax.fill_between(
        ends,
        np.append(heights, 0),
        step="post",
        color=_SPREAD,
        linewidth=0,
        transform=ax.get_xaxis_transform(),
    )
    ax.axhline(0, color=FAINT, linewidth=0.8)
    handles = []
    for k, colour in shown.items():
        y = effect.log_odds[:, k]
        line = (
            (x, y, "default") if effect.edges is None else (ends, np.append(y, y[-1]), "steps-post")
        )
        handles += ax.plot(*line[:2], drawstyle=line[2], color=colour)
        if effect.gap is not None:
            ax.plot(
                1.06,
                effect.gap[k],
                "D",
                color=colour,
                transform=ax.get_yaxis_transform(),
                clip_on=False,
            )
    values = effect.log_odds[:, list(shown)].ravel().tolist()
    if effect.gap is not None:
        values += effect.gap[list(shown)].tolist()
        words = f"missing\n{percent(effect.gap_share)}"
        ax.text(1.06, 0.02, words, transform=ax.transAxes, ha="center", va="bottom", fontsize=7)
    low, high = min(*values, -0.12), max(*values, 0.12)
    ax.set(xlim=(ends[0], ends[-1]), ylim=(low - 0.15 * (high - low), high + 0.06 * (high - low)))
    _as_factors(ax.yaxis)
    return handles


def draw_pair(pair: Pair, classes: Sequence[Label], focus: Label | None) -> Axes:
    k = int(np.ptp(pair.log_odds, axis=(0, 1)).argmax()) if focus is None else classes.index(focus)
    ax, reach = new_axes(3.9), np.abs(pair.log_odds[:, :, k]).max()
    cells = ax.pcolormesh(pair.log_odds[:, :, k], cmap="RdBu_r", vmin=-reach, vmax=reach)
    finish(ax, short(pair.names[1]), short(pair.names[0]))
    ax.grid(visible=False)
    for axis, labels in zip((ax.yaxis, ax.xaxis), pair.labels):
        brief = [short(upper_end(label), 18) for label in labels]
        axis.set_ticks(np.arange(len(labels)) + 0.5, brief, parse_math=False, fontsize=8)
    ax.tick_params(axis="x", labelrotation=90)
    bar = ax.figure.colorbar(cells, ax=ax)
    bar.set_label(_odds_title(classes[k]), parse_math=False)
    if bar.solids:
        bar.solids.set_rasterized(False)  # the page allows no image
    _as_factors(bar.ax.yaxis)
    return ax


def draw_shift(cells: Sequence[str], before: Sequence[float], after: Sequence[float]) -> Axes:
    """A column's share of the rows in each cell, before and after."""
    ax, places = bar_axes(len(cells) + 2), np.arange(len(cells))
    sides = (before, "In training", FAINT, -0.2), (after, "Now", POSITIVE, 0.2)
    legend = [
        (ax.barh(places + shift, shares, 0.4, color=colour), name)
        for shares, name, colour, shift in sides
    ]
    ax.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{share:.0%}"))
    finish(ax, "Share of the rows", "", legend)
    _name_rows(ax, [upper_end(cell) for cell in cells])
    return ax


def draw_waterfall(
    names: Sequence[str], parts: Floats, start: tuple[str, float], title: str, ax: Axes | None
) -> Axes:
    """From the log-odds to `start` at, by the largest parts, to their sum."""
    order = np.argsort(-np.abs(parts), kind="stable")
    shown, steps = [names[k] for k in order[:_MOST_STEPS]], parts[order[:_MOST_STEPS]]
    if rest := len(order[_MOST_STEPS:]):
        shown, steps = (
            [*shown, f"{rest:,} other columns"],
            np.append(steps, parts[order[_MOST_STEPS:]].sum()),
        )
    levels, ax = start[1] + np.append(0, np.cumsum(steps)), bar_axes(len(shown) + 3, ax)
    places = np.arange(len(levels) + 1)
    ax.use_sticky_edges = False
    ax.vlines(levels, places[:-1], places[1:], color=FAINT, linewidth=0.8)
    ax.barh(places[1:-1], steps, 0.65, levels[:-1], color=np.where(steps > 0, POSITIVE, NEGATIVE))
    ax.plot(levels[[0, -1]], places[[0, -1]], "o", color=INK)
    first, last = (percent(0.5 + 0.5 * float(np.tanh(level / 2))) for level in levels[[0, -1]])
    finish(ax, title, "")
    notes = [f": {first}", *(f"  {step:+.2f}" for step in steps), f": {last}"]
    _name_rows(ax, [start[0], *shown, "This row"], notes)
    return ax
