"""A model in pictures: its own page, and its part of a training report."""

import os
from collections.abc import Iterable, Sequence

from minrisk.base import formatting
from minrisk.base.errors import listed, quote
from minrisk.explaining.effects import Effects
from minrisk.output.report.model_plots import MOST_BARS, draw_effect, draw_pair
from minrisk.output.report.model_text import card_in_words, card_sections
from minrisk.output.report.page import ModelPictures, Picture, render, svg
from minrisk.output.report.planes import Plane, draw_plane
from minrisk.predictor.inspect import ModelDescription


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
    caption = "What the probabilities rest on most."
    if len(effects.importance) > MOST_BARS:
        caption += f" {len(effects.importance) - MOST_BARS:,} more matter less."
    pictures = [Picture("Columns by importance", caption, svg(effects.plot(), "importance"))]
    for number, effect in enumerate(list(effects.columns.values())[:most]):
        ax = draw_effect(effect, effects.classes, effects.positive)
        pictures.append(Picture(effect.name, "", svg(ax, f"effect{number}")))
    return pictures
