"""A model's plots and tables, for its own page and for the top of a training report."""

from collections.abc import Iterator

from matplotlib.axes import Axes

from minrisk.explaining.effects import ModelEffects
from minrisk.output.report.model_plots import draw_bars, draw_effect, draw_pair
from minrisk.output.report.page import svg

Picture = tuple[str, str, str]
"""A heading, a caption, and the drawing."""

_MOST_RANKED = 15


def draw_importance(effects: ModelEffects, ax: Axes | None = None) -> Axes:
    names, sizes = zip(*list(effects.importance.items())[:_MOST_RANKED])
    return draw_bars(names, sizes, "Mean shift of the log-odds", ax)


def column_pictures(effects: ModelEffects, most: int) -> Iterator[Picture]:
    more = len(effects.importance) - _MOST_RANKED
    caption = "What the probabilities rest on most." + (
        f" {more:,} more matter less." if more > 0 else ""
    )
    yield "Columns by importance", caption, svg(draw_importance(effects), "importance")
    for number, effect in enumerate(list(effects.columns.values())[:most]):
        drawing = draw_effect(effect, effects.classes, effects.positive)
        yield effect.name, "", svg(drawing, f"effect{number}")


def pair_pictures(effects: ModelEffects) -> Iterator[Picture]:
    for number, pair in enumerate(effects.pairs):
        drawing = draw_pair(pair, effects.classes, effects.positive)
        yield " and ".join(pair.names), "", svg(drawing, f"pair{number}")
