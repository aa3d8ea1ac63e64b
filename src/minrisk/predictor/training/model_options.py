"""Turn the request for a model into the options of its fit."""

from dataclasses import replace

from minrisk.base.errors import unique_mapping
from minrisk.base.messages import option
from minrisk.base.notices import Notice, Notify
from minrisk.data.reading.cells import Cells
from minrisk.data.tables.groups import Relatedness
from minrisk.data.tables.labels import Label
from minrisk.decisions.given_costs import given_priors
from minrisk.evaluation.inputs.positive_class import find_positive
from minrisk.models.default.learn_meaning import require_text
from minrisk.models.fitting.fit import Options
from minrisk.models.meaning.encoder_files import find_encoder, is_asked_for
from minrisk.models.monotone import as_monotone
from minrisk.models.plans import Recipe, Scale
from minrisk.predictor.design.design import Design
from minrisk.predictor.training.labelled_rows import TrainingRows
from minrisk.predictor.training.request import Request


def model_options(
    request: Request,
    cells: Cells,
    rows: TrainingRows,
    design: Design,
    positive: Label | None,
    notify: Notify,
) -> Options:
    """Return the model's options, checked against the table's columns and classes."""
    kinds = rows.kinds
    if request.transform and "gaussian" not in kinds.values():
        notify(Notice("idle-transform"))
    texts = [name for name, kind in kinds.items() if kind == "text"]
    if request.model == "scorecard" and texts:
        notify(Notice("text-on-card", *texts))
    recipe = _recipe(request, cells, rows, positive)
    id_column = list(kinds).index(design.group_column) if design.group_column in kinds else None
    priors = given_priors(request.priors, rows.classes)
    options = Options(recipe, kinds, priors, related=Relatedness(id_column), private=True)
    if request.alpha is not None:
        options = replace(options, alpha=request.alpha)
    options.settings(rows.classes)  # This refuses wrong priors, and a wrong alpha.
    options.check_classes(rows.classes)
    return options


def _recipe(request: Request, cells: Cells, rows: TrainingRows, positive: Label | None) -> Recipe:
    """Return the kind of model, with the settings that shape its plan."""
    directions = (
        (cells.find(str(name), "to be monotone"), direction)
        for name, direction in as_monotone(request.monotone)
    )
    # The user's directions are for the positive class, and a recipe's are for the second class.
    monotone = as_monotone(
        unique_mapping(directions, "A direction"), flipped=positive == rows.classes[0]
    )
    if is_asked_for(request.meaning):
        require_text(rows.kinds.values())
    recipe = Recipe(
        # Beside the user's estimator, naive Bayes describes the rows for reading and monitoring.
        model=request.model or "naive",
        transform=request.transform,
        seed=int(request.seed) if request.model in ("auto", "scorecard") else 0,
        monotone=monotone,
        scale=Scale.of(request.scale, positive) if request.model == "scorecard" else None,
        encoder=find_encoder(request.meaning),
    )
    recipe.check_classes(rows.classes)
    if monotone:
        find_positive(rows.classes, positive, option("monotone"))
    return recipe
