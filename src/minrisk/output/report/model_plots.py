"""Plots of a model: importances, effects, pairs, words, drift, and one row's waterfall."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex
from matplotlib.container import Container
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import BboxTransformTo, ScaledTranslation, blended_transform_factory

from minrisk.base import formatting
from minrisk.base.arrays import Floats, Integers, ratio
from minrisk.base.errors import listed, quote
from minrisk.data.tables.labels import Label
from minrisk.data.tables.levels import GAP
from minrisk.data.tables.table import day_text
from minrisk.explaining.effects.result import Effect, Effects, Pair, TellingWords
from minrisk.models.transforms.bins import upper_end
from minrisk.output.report.lettering import told_apart, use_installed_fonts
from minrisk.output.report.model_text import card_in_words, card_sections
from minrisk.output.report.page import ModelPictures, Picture, render, svg
from minrisk.output.report.planes import Plane, draw_plane
from minrisk.output.report.plots import (
    FAINT,
    INK,
    NAME_CELLS,
    NEGATIVE,
    POSITIVE,
    finish,
    name_bars,
    new_axes,
    short,
)
from minrisk.predictor.inspecting.inspect import ModelDescription

# A plot stays readable with up to this many bars, classes, steps of a waterfall, or words a class.
MOST_BARS = 15
_MOST_CLASSES = 5
_MOST_STEPS = 12
_MOST_WORDS = 5
# An effect with at most this many levels shows them all, so that a month has all its days.
_ALL_LEVELS = 31
# An effect at no more numbers than this is drawn as bars, and else as a curve.
_FEW_NUMBERS = 6
# A number's axis is logarithmic if its median is under this share of its upper end.
_SKEWED = 0.04
# An effect's axis reaches at least these log-odds each way, so that a small effect looks small.
_LEAST_REACH = 0.12
# The factors on the odds that may get a tick. Ticks are at least this share of the axis apart.
_ROUND_FACTORS = [1.05, 1.1, 1.2, 1.5, 2, 3, 5, 10, 20, 50, 100, 300]
_ROUND_FACTORS += [10.0**power for power in (3, 4, 6, 9, 12, *range(20, 301, 10))]
_TICK_SPACING = 1 / 6
# Under bars they are further apart, as the bars' names take up to half of the width.
_BAR_TICK_SPACING = 1 / 4
# A larger factor than this is written as a power of ten, to fit under its tick.
_LONGEST_FACTOR = 10_000
# The training rows' density under a curve has this colour, and this share of the plot's height.
_DENSITY_COLOUR = "#e1e6eb"
_DENSITY_HEIGHT = 0.22
# The strip of observed rates above a curve has this height and this margin, in inches.
_RATE_HEIGHT = 0.8
_RATE_MARGIN = 0.14
# A gap's marker stands right of the curve, at this multiple of the plot's width.
_GAP_X = 1.06


def draw_importance(importance: Mapping[str, float], ax: Axes | None = None) -> Axes:
    """Draw the most important columns as bars, the longest first."""
    names = sorted(importance, key=lambda name: -importance[name])[:MOST_BARS]
    sizes = [importance[name] for name in names]
    return _draw_bars(names, sizes, "Mean shift of the log-odds", ax)


def draw_words(words: TellingWords, ax: Axes | None = None) -> Axes:
    """Draw the log-odds of each class's most telling words as bars."""
    names = []
    sizes = []
    for label, of_class in words.items():
        for word, log_odds in of_class[:_MOST_WORDS]:
            names.append(f"{word} ({label})")
            sizes.append(log_odds)
    return _draw_bars(names, sizes, "Log-odds", ax)


def draw_effect(
    effect: Effect, classes: Sequence[Label], focus: Label | None, ax: Axes | None = None
) -> Axes:
    """Draw an effect on the odds of the class in `focus`, or else of those that it moves most."""
    colours = _drawn_classes(effect, classes, focus)
    x_title = _odds_title(focus)
    y_title = ""
    if effect.values.dtype == object or len(effect.values) <= _FEW_NUMBERS:
        points = _drawn_points(effect, list(colours))
        n_bars = len(points) if effect.gap is None else len(points) + 1
        ax = _bar_axes(n_bars * (1 + len(colours) // 2), ax)
        handles = _draw_effect_bars(effect, points, colours, ax)
        if effect.rates is not None and focus is not None:
            _write_rates(effect, effect.rates, points, classes.index(focus), focus, ax)
        if n_left_out := len(effect.values) - len(points) + effect.n_left_out:
            y_title = f"The {len(points)} strongest values; {n_left_out:,} left out"
    else:
        ax = new_axes(2.8 if effect.rates is None or focus is None else 3.5) if ax is None else ax
        if effect.rates is not None and focus is not None:  # First, as sharing resets the ticks.
            _draw_rates(effect, effect.rates, classes.index(focus), focus, ax)
        handles = _draw_effect_curves(effect, colours, ax)
        x_title = short(effect.name, NAME_CELLS)
        y_title = _odds_title(focus)
    legend = []
    if focus is None:
        legend = list(zip(handles, told_apart([classes[k] for k in colours], 30)))
    finish(ax, x_title, y_title, legend, ncols=3, columnspacing=0.8, handlelength=1)
    return ax


def draw_pair(pair: Pair, classes: Sequence[Label], focus: Label | None) -> Axes:
    """Draw a pair's effect as a heat map, for the class in `focus` or the one that moves most."""
    if focus is None:
        focus = classes[int(np.ptp(pair.log_odds, axis=(0, 1)).argmax())]
    log_odds = pair.log_odds[:, :, classes.index(focus)]
    reach = np.abs(log_odds).max()
    ax = new_axes(3.9)
    cells = ax.pcolormesh(log_odds, cmap="RdBu_r", vmin=-reach, vmax=reach)
    finish(ax, short(pair.names[1], NAME_CELLS), short(pair.names[0], NAME_CELLS))
    ax.grid(visible=False)
    for axis, labels in zip((ax.yaxis, ax.xaxis), pair.labels):
        brief = told_apart([upper_end(label) for label in labels], 22)
        axis.set_ticks(np.arange(len(labels)) + 0.5, brief, parse_math=False, fontsize=8)
    ax.tick_params(axis="x", labelrotation=90)
    colour_bar = ax.figure.colorbar(cells, ax=ax)
    colour_bar.set_label(_odds_title(focus), parse_math=False)
    if colour_bar.solids:
        colour_bar.solids.set_rasterized(False)  # The page's security policy allows no image.
    _label_as_factors(colour_bar.ax.yaxis)
    use_installed_fonts(ax.figure)
    return ax


def draw_shift(cells: Sequence[str], before: Sequence[float], after: Sequence[float]) -> Axes:
    """Draw the share of the rows in each of a column's bins or levels, in training and now."""
    ax = _bar_axes(len(cells) + 2, None)
    y = np.arange(len(cells))
    legend = [
        (ax.barh(y - 0.2, before, height=0.4, color=FAINT), "In training"),
        (ax.barh(y + 0.2, after, height=0.4, color=POSITIVE), "Now"),
    ]
    ax.locator_params(axis="x", nbins=5)
    ax.xaxis.set_major_formatter(lambda share, _: formatting.percent(share))
    finish(ax, "Share of the rows, or of a text's words", "", legend)
    name_bars(ax, told_apart([upper_end(cell) for cell in cells], NAME_CELLS))
    return ax


def draw_waterfall(
    names: Sequence[str], parts: Floats, start: tuple[str, float], title: str, ax: Axes | None
) -> Axes:
    """Draw the way from the log-odds at the named `start`, by the largest parts, to their sum."""
    start_name, start_log_odds = start
    order = np.argsort(-np.abs(parts), kind="stable")
    largest = order[:_MOST_STEPS]
    rest = order[_MOST_STEPS:]
    step_names = told_apart([names[k] for k in largest], NAME_CELLS)
    steps = parts[largest]
    if len(rest):
        step_names.append(f"{len(rest):,} other columns")
        steps = np.append(steps, parts[rest].sum())
    levels = start_log_odds + np.append(0, np.cumsum(steps))

    ax = _bar_axes(len(steps) + 3, ax)
    ax.use_sticky_edges = False
    y = np.arange(len(steps) + 2)
    ax.vlines(levels, y[:-1], y[1:], color=FAINT, linewidth=0.8)
    colours = np.where(steps > 0, POSITIVE, NEGATIVE)
    ax.barh(y[1:-1], steps, height=0.65, left=levels[:-1], color=colours)
    ax.plot(levels[[0, -1]], y[[0, -1]], "o", color=INK)
    finish(ax, title, "")
    labels = [
        f"{start_name}: {_probability_text(levels[0])}",
        *(f"{name}  {formatting.signed(step)}" for name, step in zip(step_names, steps)),
        f"This row: {_probability_text(levels[-1])}",
    ]
    name_bars(ax, labels)
    return ax


def _probability_text(log_odds: float) -> str:
    """Return the probability at these log-odds as a percentage. The tanh cannot overflow."""
    return formatting.percent(0.5 + 0.5 * math.tanh(log_odds / 2))


def _bar_axes(n_bars: int, ax: Axes | None) -> Axes:
    """Return the axes, or else new ones that are high enough for `n_bars` bars."""
    return new_axes(max(1.6, 0.9 + 0.22 * n_bars)) if ax is None else ax


def _draw_bars(names: Sequence[str], sizes: Sequence[float], title: str, ax: Axes | None) -> Axes:
    """Draw a horizontal bar for each name."""
    ax = _bar_axes(len(names), ax)
    ax.barh(range(len(names)), sizes, color=NEGATIVE, height=0.65)
    finish(ax, title, "")
    name_bars(ax, told_apart(names, NAME_CELLS))
    return ax


def _label_as_factors(axis: Axis, spacing: float = _TICK_SPACING) -> None:
    """Label an axis of log-odds by round factors on the odds."""
    low, high = axis.get_view_interval()
    least_distance = (high - low) * spacing
    ticks = {0.0: "\N{MULTIPLICATION SIGN}1"}
    for sign, symbol in (1, "\N{MULTIPLICATION SIGN}"), (-1, "\N{DIVISION SIGN}"):
        last = 0.0
        for factor in _ROUND_FACTORS:
            size = math.log(factor)
            if size - last >= least_distance and low <= sign * size <= high:
                ticks[sign * size] = symbol + _factor_text(factor)
                last = size
    axis.set_ticks(list(ticks), list(ticks.values()))


def _factor_text(factor: float) -> str:
    """Return a round factor in few characters."""
    if factor > _LONGEST_FACTOR:
        return f"1e{round(math.log10(factor))}"
    return formatting.number(factor)


def _odds_title(focus: Label | None) -> str:
    """Return the title of an axis of odds."""
    return "Odds of each class" if focus is None else f"Odds of {short(focus)}"


def _drawn_classes(effect: Effect, classes: Sequence[Label], focus: Label | None) -> dict[int, str]:
    """Return the position and colour of the class in focus, or else of those that move most."""
    if focus is not None:
        return {classes.index(focus): POSITIVE}
    if not len(effect.values):  # The column had nothing but gaps.
        return {0: POSITIVE}
    mean_sizes = np.abs(effect.log_odds).mean(axis=0)
    return {k: _class_colour(k) for k in np.argsort(-mean_sizes)[:_MOST_CLASSES].tolist()}


def _class_colour(position: int) -> str:
    """Return a class's colour, which is the same in every plot.

    The palette has ten pairs of a strong and a pale colour. The strong ones are used first.
    """
    pair = position % 10
    shade = position // 10 % 2
    return to_hex(colormaps["tab20"](2 * pair + shade))


def _drawn_points(effect: Effect, drawn_classes: list[int]) -> Integers:
    """Return the positions of all the effect's points, or of the strongest if there are many."""
    if len(effect.values) <= _ALL_LEVELS:
        return np.arange(len(effect.values))
    sizes = np.abs(effect.log_odds[:, drawn_classes]).max(axis=1)
    return np.argsort(-sizes, kind="stable")[:MOST_BARS]


def _draw_effect_bars(
    effect: Effect, points: Integers, colours: dict[int, str], ax: Axes
) -> list[Artist | Container]:
    """Draw a bar for each of the points and classes, and return each class's bars."""
    labels = effect.labels
    names = [labels[point] for point in points]
    shares = effect.shares[points]
    log_odds = effect.log_odds[points]
    if effect.gap is not None:
        names.append(GAP)
        shares = np.append(shares, effect.gap_share)
        log_odds = np.vstack([log_odds, effect.gap])
    height = 0.7 / len(colours)
    handles: list[Artist | Container] = []
    for number, (k, colour) in enumerate(colours.items()):
        y = np.arange(len(names)) + height * (number + 0.5 - len(colours) / 2)
        # The class in focus is drawn alone, so its colours are free to show the direction.
        fill = np.where(log_odds[:, k] > 0, POSITIVE, NEGATIVE) if colour == POSITIVE else colour
        handles.append(ax.barh(y, log_odds[:, k], height=height, color=fill))
    ax.axvline(0, color=INK, linewidth=0.8)
    low, high = ax.get_xlim()
    ax.set_xlim(min(low, -_LEAST_REACH), max(high, _LEAST_REACH))
    percents = map(formatting.percent, shares)
    names = told_apart(names, NAME_CELLS)
    name_bars(ax, [f"{name}  \N{MIDDLE DOT} {text}" for name, text in zip(names, percents)])
    _label_as_factors(ax.xaxis, _BAR_TICK_SPACING)
    return handles


def _write_rates(
    effect: Effect, rates: Floats, points: Integers, position: int, focus: Label, ax: Axes
) -> None:
    """Write the observed rate of the class in `focus` to the right of each point's bar."""
    shown = rates[points, position].tolist()
    if effect.gap_rates is not None:
        shown.append(effect.gap_rates[position])
    texts = ["" if math.isnan(rate) else formatting.percent(rate) for rate in shown]
    right = ax.secondary_yaxis("right")
    right.set_ticks(range(len(texts)), texts)
    right.tick_params(length=0, labelsize=9)
    right.spines["right"].set_visible(False)
    right.set_ylabel(_rate_title(focus), parse_math=False, fontsize=9)


def _draw_rates(effect: Effect, rates: Floats, position: int, focus: Label, ax: Axes) -> None:
    """Draw the observed rate of the class in `focus` as dots, in a strip above the curve."""
    # Its height is in inches, so that the layout knows at once how much room it needs.
    above = ax.figure.dpi_scale_trans + ScaledTranslation(0, 1, BboxTransformTo(ax.bbox))
    place = blended_transform_factory(ax.transAxes, above)
    strip = ax.inset_axes((0, _RATE_MARGIN, 1, _RATE_HEIGHT), transform=place, sharex=ax)
    shown = rates[:, position]
    strip.plot(effect.values, shown, "o", color=INK, markersize=2.5, clip_on=False)
    if effect.gap_rates is not None:
        gap_rate = effect.gap_rates[position]
        beside = strip.get_yaxis_transform()
        strip.plot(_GAP_X, gap_rate, "D", color=INK, markersize=4, transform=beside, clip_on=False)
        shown = np.append(shown, gap_rate)
    strip.set_ylim(0, min(1.15 * np.nan_to_num(shown).max(), 1.0) or 1.0)
    strip.yaxis.set_major_locator(MaxNLocator(2, steps=[1, 2, 5, 10]))
    strip.yaxis.set_major_formatter(lambda rate, _: formatting.percent(rate))
    finish(strip, "", "")
    strip.tick_params(axis="x", which="both", bottom=False, labelbottom=False)
    strip.set_ylabel(_rate_title(focus), parse_math=False, fontsize=9)


def _rate_title(focus: Label) -> str:
    """Return the title of the observed rates."""
    return f"Observed\n{short(focus, 12)}"


def _draw_effect_curves(
    effect: Effect, colours: dict[int, str], ax: Axes
) -> list[Artist | Container]:
    """Draw a curve for each class over the training rows' density, and return the curves."""
    bounds = _bin_bounds(effect)
    _scale_value_axis(effect, bounds, ax)
    _draw_density(effect.shares, bounds, ax)
    ax.axhline(0, color=FAINT, linewidth=0.8)
    handles: list[Artist | Container] = []
    for k, colour in colours.items():
        y = effect.log_odds[:, k]
        if effect.edges is None:
            handles += ax.plot(effect.values, y, color=colour)
        else:
            handles += ax.plot(bounds, np.append(y, y[-1]), drawstyle="steps-post", color=colour)
        if effect.gap is not None:
            beside = ax.get_yaxis_transform()
            ax.plot(_GAP_X, effect.gap[k], "D", color=colour, transform=beside, clip_on=False)

    drawn = effect.log_odds[:, list(colours)].ravel().tolist()
    if effect.gap is not None:
        drawn += effect.gap[list(colours)].tolist()
        words = f"missing\n{formatting.percent(effect.gap_share)}"
        ax.text(_GAP_X, 0.02, words, transform=ax.transAxes, ha="center", va="bottom", fontsize=7)
    low = min(*drawn, -_LEAST_REACH)
    high = max(*drawn, _LEAST_REACH)
    ax.set_xlim(bounds[0], bounds[-1])
    ax.set_ylim(low - 0.15 * (high - low), high + 0.06 * (high - low))
    _label_as_factors(ax.yaxis)
    return handles


def _bin_bounds(effect: Effect) -> Floats:
    """Return the bounds [points + 1] of a number's bins. The open outer bins get a width too."""
    x = effect.values
    cuts = (x[1:] + x[:-1]) / 2 if effect.edges is None else np.array(effect.edges)
    lowest = min(x[0], cuts[0] - (cuts[1] - cuts[0]) / 2)
    highest = max(x[-1], cuts[-1] + (cuts[-1] - cuts[-2]) / 2)
    return np.concatenate([[lowest], cuts, [highest]])


def _scale_value_axis(effect: Effect, bounds: Floats, ax: Axes) -> None:
    """Give the horizontal axis a scale and ticks that suit the column's values."""
    median = effect.values[np.searchsorted(np.cumsum(effect.shares), effect.shares.sum() / 2)]
    if 0 <= effect.values[0] < median < _SKEWED * bounds[-1]:
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(median)))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(3 if effect.is_date else 5))
    if effect.is_date:
        ax.xaxis.set_major_formatter(lambda day, _: day_text(round(day)))
    else:
        ax.xaxis.set_major_formatter(lambda value, _: formatting.number(value, digits=10))


def _draw_density(shares: Floats, bounds: Floats, ax: Axes) -> None:
    """Shade the training rows' density along the bottom, on the axis as it is drawn."""
    widths = np.diff(ax.xaxis.get_transform().transform(bounds))
    density = ratio(shares, widths)
    # A value that many rows share would dwarf the rest, so the highest bins are cut off.
    ceiling = 1.5 * np.quantile(density, 0.9)
    heights = np.minimum(ratio(density, ceiling), 1) * _DENSITY_HEIGHT
    ax.fill_between(
        bounds,
        np.append(heights, 0),
        step="post",
        color=_DENSITY_COLOUR,
        linewidth=0,
        transform=ax.get_xaxis_transform(),
    )


def render_model_page(
    description: ModelDescription,
    effects: Effects,
    *,
    n_drawn: int,
    path: str | os.PathLike[str] | None,
    force: bool,
) -> str:
    """Return the page on a model, which is also written to `path` if there is one.

    `effects` has those of the first `n_drawn` columns. The others are listed by their importance.
    """
    card = description.card
    pairs = []
    for number, pair in enumerate(effects.pairs):
        drawing = svg(draw_pair(pair, effects.classes, effects.positive), f"pair{number}")
        pairs.append(Picture(" and ".join(pair.names), "", drawing))
    return render(
        "model.html",
        path,
        force=force,
        title=f"The model of {description.target or 'the classes'}",
        sentences=_summary(description, effects),
        card_sentences=card_in_words(card) if card else "",
        card_sections=list(card_sections(card)) if card else [],
        drivers=_column_pictures(effects, most=None),
        words=effects.words,
        pairs=pairs,
        undrawn=list(effects.importance.items())[n_drawn:],
        plots=[],
    )


def model_pictures(
    effects: Effects, planes: Iterable[Plane], cost_columns: Sequence[str], *, n_drawn: int
) -> ModelPictures:
    """Return what a training report shows of the model: its first effects, and its planes."""
    leading = list(effects.importance)[:n_drawn]
    return ModelPictures(
        drivers=_column_pictures(effects, most=n_drawn),
        words={name: words for name, words in effects.words.items() if name in leading},
        cost_columns=cost_columns,
        planes=[
            Picture(" and ".join(plane.names), "", svg(draw_plane(plane), f"plane{number}"))
            for number, plane in enumerate(planes)
        ],
    )


def _summary(description: ModelDescription, effects: Effects) -> list[str]:
    """Return the sentences at the top of a model's page."""
    sentences = [
        f"The {description.model} model tells {listed(description.classes, 3)} apart, from "
        f"{formatting.count(round(description.rows))} rows and {len(effects.importance):,} "
        f"columns. It rests most on {listed(list(effects.importance)[:3])}.",
        "An effect is what the model makes of a value, which need not be what it causes.",
    ]
    for name, direction in description.monotone.items():
        label = quote(description.monotone_class)
        sentences.append(f"As {name} grows, the odds of {label} only go {direction}.")
    return sentences


def _column_pictures(effects: Effects, most: int | None) -> list[Picture]:
    """Return the picture of the importances, and those of the first effects."""
    caption = "The columns that move the probabilities most."
    if len(effects.importance) > MOST_BARS:
        caption += f" These are the first {MOST_BARS} of {len(effects.importance):,}."
    if most is not None and len(effects.importance) > most:
        caption += " The effects of the first few follow, and minrisk inspect draws them all."
    if not effects.is_of_real_rows:
        caption += (
            " These effects are of rows whose columns are drawn one by one, as the model holds no"
            " effects on real rows. They can mislead where columns depend on each other."
        )
    pictures = [Picture("Columns by importance", caption, svg(effects.plot(), "importance"))]
    for number, effect in enumerate(list(effects.columns.values())[:most]):
        ax = draw_effect(effect, effects.classes, effects.positive)
        caption = _overlap_caption(effect.name, effects)
        if effects.positive is None and len(effects.classes) > _MOST_CLASSES:
            caption += f" Only the {_MOST_CLASSES} classes that this column moves most are drawn."
        pictures.append(Picture(effect.name, caption.strip(), svg(ax, f"effect{number}")))
    return pictures


def _overlap_caption(name: str, effects: Effects) -> str:
    """Return the sentences that name the columns which say much the same as this one, if any."""
    pairs = [overlap.names for overlap in effects.overlaps if name in overlap.names]
    others = [other for pair in pairs for other in pair if other != name]
    if not others:
        return ""
    return (
        f"It carries much the same information as {listed(others, 3)}. The model splits their "
        "effect between them, so read them together."
    )
