"""The whole model: each column's effect on the odds, and the ways to show it."""

import os
from typing import Any, Self

import numpy as np
import polars as pl

from minrisk.base.errors import MinriskError, listed, quote, suggest
from minrisk.data.tables.levels import GAP
from minrisk.explaining.effects import EffectFinder, ModelEffects, importances, telling_words
from minrisk.models.scorecard.card_description import describe_card
from minrisk.output.report.model_text import card_in_words, card_sections
from minrisk.predictor.contributions import default_class
from minrisk.predictor.predictor import Predictor

_MOST_DRAWN = 30


class Effects(ModelEffects):
    """What a model makes of each column, against typical training rows. It holds no row.

    Attributes:
        classes: In the order of each last axis.
        positive: The class whose odds are drawn; None for several at once.
        importance: Each column's mean absolute Shapley value, the largest first.
        columns: Each `Effect` by its name, in that order.
        pairs: The strongest pairs, with their `names`, `labels`, `log_odds` and `strength`.
        words: For each text column and class, its telling words with their log-odds.
    """

    @classmethod
    def _of(cls, predictor: Predictor, most: int | None = None, *, pairs: bool = True) -> Self:
        """With the effects of only the `most` important columns."""
        model, shapley = predictor.model, predictor.shapley
        sizes = importances(shapley)
        order = np.argsort(-sizes, kind="stable")
        ranked = [model.plan.used_columns[k] for k in order]
        finder = EffectFinder(shapley, len(ranked[:most]))
        return cls(
            model.classes,
            default_class(predictor) if len(model.classes) == 2 else predictor.positive_class,
            dict(zip(map(model.plan.name_of, ranked), sizes[order].tolist())),
            {effect.name: effect for column in ranked[:most] for effect in finder.effects(column)},
            finder.pairs(ranked) if pairs else [],
            telling_words(shapley.typical),
        )

    def to_frame(self) -> pl.DataFrame:
        """A row for each `column`, `value` and `class`, with the `share` of rows and `log_odds`."""
        rows = []
        for name, effect in self.columns.items():
            points = list(zip(effect.labels, effect.shares, effect.log_odds))
            points += [] if effect.gap is None else [(GAP, effect.gap_share, effect.gap)]
            for value, share, log_odds in points:
                rows += [(name, value, label, share, x) for label, x in zip(self.classes, log_odds)]
        return pl.DataFrame(rows, ["column", "value", "class", "share", "log_odds"], orient="row")

    def plot(self, column: str | None = None, ax: Any = None) -> Any:
        """Draw a column's effect, or without one the importances, on Matplotlib axes."""
        from minrisk.output.report import model_page, model_plots  # Matplotlib is slow to import

        if column is None:
            return model_page.draw_importance(self, ax)
        if column in self.words:
            lists = self.words[column]
            found = [(f"{word} ({label})", x) for label in lists for word, x in lists[label][:5]]
            return model_plots.draw_bars(
                [w for w, _ in found], [x for _, x in found], "Log-odds", ax
            )
        if column not in self.columns:
            raise MinriskError(
                f"There is no column {quote(column)}. {suggest(column, self.importance)}"
            )
        return model_plots.draw_effect(self.columns[column], self.classes, self.positive, ax)

    def __repr__(self) -> str:
        return f"<Effects of {len(self.importance):,} columns: {listed(self.importance, 5)}>"


def model_report(predictor: Predictor, path: str | os.PathLike[str] | None, *, force: bool) -> str:
    """The page of `minrisk inspect --report`."""
    from minrisk.output.report import model_page, page

    effects, model = Effects._of(predictor, _MOST_DRAWN), predictor.model
    card = describe_card(model, predictor.dates)
    sentences = [
        f"The {model.plan.recipe.model} model tells {listed(model.classes, 3)} apart, from "
        f"{model.summary.totals.sum():,.0f} rows and {len(effects.importance):,} columns. It rests "
        f"most on {listed(list(effects.importance)[:3])}.",
        "An effect is what the model makes of a value, which need not be what it causes.",
    ]
    moved = model.classes[-1] if predictor.positive_class is None else predictor.positive_class
    sentences += [
        f"As {name} grows, the odds of {quote(moved)} only go {way}."
        for name, way in predictor.directions.items()
    ]
    return page.render(
        "model.html",
        path,
        force=force,
        title=f"The model of {predictor.target or 'the classes'}",
        sentences=sentences,
        effects=effects,
        drivers=list(model_page.column_pictures(effects, len(effects.columns))),
        pairs=list(model_page.pair_pictures(effects)),
        undrawn=list(effects.importance.items())[_MOST_DRAWN:],
        card=card and (card_in_words(card), list(card_sections(card))),
        plots=[],
    )
