"""Turn the request for a model into the options of its fit."""

from collections.abc import Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from minrisk.base.errors import unique_mapping
from minrisk.base.messages import option, refusal
from minrisk.base.notices import Notice, Notify, ignore_notice, notice_sentence
from minrisk.base.runtime.ahead import compiling_ahead
from minrisk.base.runtime.engine import LARGE_JOB
from minrisk.base.runtime.threads import single_threaded_blas
from minrisk.data.history.tables import Sources
from minrisk.data.reading.cells import Cells
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.reading.dataset import open_for_training
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.formats.opening import paths_in
from minrisk.data.reading.rules import ReadingRules
from minrisk.data.reading.targets import typed_label
from minrisk.data.tables.columns import as_strings
from minrisk.data.tables.groups import Relatedness
from minrisk.data.tables.labels import Label
from minrisk.decisions.given_costs import given_priors
from minrisk.decisions.rule import Rule
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.few_labels.sample_file import refuse_other_weights, weighted_sample
from minrisk.evaluation.few_labels.sample_sheet import WEIGHT, is_sample
from minrisk.evaluation.inputs.truth import find_positive
from minrisk.explaining.observed import observe
from minrisk.explaining.typical import TypicalRows
from minrisk.models.default.hyperparameters import SAMPLING
from minrisk.models.default.learn_meaning import idle_meaning_notices, meaning_hints, require_text
from minrisk.models.default.learn_plan import fallback_notices
from minrisk.models.external.external_model import FrameLayout, calibration_notices
from minrisk.models.fitting.fit import Options, require_two_classes
from minrisk.models.fitting.holdout import Tested
from minrisk.models.fitting.rare_values import private_profiles
from minrisk.models.fitting.splits import LATER_SHARE, Holdout, latest_share
from minrisk.models.kernels import ahead
from minrisk.models.meaning.embedding import embedder_of
from minrisk.models.meaning.encoder_files import Encoder, find_encoder, is_asked_for
from minrisk.models.model import FittedModel
from minrisk.models.monotone import as_monotone
from minrisk.models.plans import Recipe, Scale
from minrisk.predictor.design.design import Design
from minrisk.predictor.design.find_design import Declared, find_design, with_time_for
from minrisk.predictor.design.row_samples import Samples
from minrisk.predictor.listener import Listener
from minrisk.predictor.monitoring.baseline import (
    CALIBRATED,
    Baseline,
    Calibration,
    Histogram,
    blank_texts_of,
    calibration_of,
    effective_size_ratio,
    histograms_of,
    main_figures,
)
from minrisk.predictor.monitoring.fingerprint import Fingerprint
from minrisk.predictor.monitoring.ledger import training_ledger
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.training.backtest import LogTable, at_latest_cutoff
from minrisk.predictor.training.fitters import ExternalFitter, Fitter, NativeFitter
from minrisk.predictor.training.given_table import GivenTable
from minrisk.predictor.training.labelled_rows import TrainingRows, training_rows
from minrisk.predictor.training.leaks import find_leaks
from minrisk.predictor.training.request import Request
from minrisk.predictor.training.result import TrainingResult, WithoutLeaks
from minrisk.predictor.training.scope import GivenTest, Scope
from minrisk.predictor.training.set_rule import RuleSetter, against_the_prior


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
        model=request.model,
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
