"""`minrisk.train`, which turns its arguments into a request for `workflow`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

from minrisk.base.arrays import PriorsLike
from minrisk.base.errors import MinriskError, quote
from minrisk.data.history.recipe import OUTCOME
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.relations import Relations
from minrisk.data.tables.labels import Label
from minrisk.decisions.costs import Costs
from minrisk.decisions.formulas import Amount
from minrisk.decisions.given_costs import GivenCosts
from minrisk.models.external.protocols import ProbabilisticClassifier
from minrisk.models.meaning.encoder_files import Meaning
from minrisk.models.plans import ModelName, Transform
from minrisk.predictor.history import History
from minrisk.predictor.listener import listening
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.training.request import Request
from minrisk.predictor.training.workflow import run_training
from minrisk.predictor.user_frames import Data, PathLike, ReadingOptions, name_given


def train(
    data: Data,
    target: str | None = None,
    *,
    history: History | None = None,
    join: Data | None = None,
    model: ModelName | ProbabilisticClassifier = "auto",
    costs: Costs | Mapping[tuple[Any, Any], Amount] | PathLike | GivenCosts | None = None,
    positive: Label | None = None,
    min_precision: float | None = None,
    min_recall: float | None = None,
    beta: float | None = None,
    kinds: Mapping[str, str] | None = None,
    seed: int = 0,
    group: str | None = None,
    time: str | None = None,
    horizon: str | float | None = None,
    independent: bool = False,
    test: Data | None = None,
    weight: str | None = None,
    by: str | None = None,
    monotone: Mapping[str, str] | None = None,
    meaning: Meaning = False,
    scale: tuple[float, float, float] | None = None,
    priors: PriorsLike | None = None,
    transform: Transform = None,
    alpha: float | None = None,
    confidence: float = 0.95,
    scheduler: str | None = None,
    **reading: Unpack[ReadingOptions],
) -> Predictor:
    """Learn from a table, test on rows that the model did not see, and set the decision rule.

    It does what `minrisk train` does, and gives the same model. Each notice is also a warning.
    Unless told how the rows are related, it finds that out: rows of one entity and copies stay
    together, and rows that change over time are tested on the latest ones.

    Args:
        data: A path or a list of paths; a pandas, Polars or Arrow table; or a list of dicts. Text
            in a table is read as a file's is, so "1,5" can be a number, and IDs are left out.
        target: The column of labels.
        history: In place of a target, a `History`. The data is then an event log, and the test is
            a backtest at its latest cut-off.
        join: For an event log, a table with one row for each entity, whose columns are added.
        model: "auto", "naive", "tan", "lda", "qda" or "scorecard". Or any scikit-learn classifier
            or pipeline with `predict_proba`, which is cloned for each fit, and calibrated where
            that clearly helps.
        costs: `Costs`, a mapping of them, or the path of a cost matrix.
        positive: The class to find. Plain ones, such as 1, yes and spam, are inferred.
        min_precision, min_recall: Set a threshold that promises this on new rows. The rows that
            the promise rests on, up to a third, stay out of the model. With over two classes and
            no `positive`, `min_precision` promises that share of right decisions, and the rows
            that are too unsure for it get "undecided".
        beta: Set the threshold with the best F-beta.
        kinds: How to model some columns, as for `NaiveBayes`; "ignore" leaves one out. A
            column that alone gives the label away needs a kind before a promise is made.
        seed: Of every random choice.
        group: The column that says whose each row is, such as a customer. The test is then on new
            groups, and intervals and promises count groups.
        time: The column that orders the rows. The test is then on the last third.
        horizon: How long a label takes to be known, such as "90d" or "6mo"; or a number, if the
            times are numbers. The test leaves that gap between the learnt and the tested rows.
        independent: Test on shuffled rows, whatever the data suggests.
        test: A table to test on, in any form that `data` may have. Its rows that are also in
            `data` are left out. The model is that of `data`.
        weight: The column of survey weights.
        by: The column whose segments each get their own figures, in `evaluation.segments`.
        monotone: Such as `{"income": "down"}`: as that column grows, the positive class's
            probability never moves the other way.
        meaning: Also weigh what each text means, through the extra `meaning`. True takes the
            default encoder, which is downloaded once. Or give a hub model's name, or a folder.
        scale: A scorecard's points at some odds, those odds, and the points that double them. By
            default (600, 50, 20).
        priors: Each class's share of the live rows, where that differs from training.
        transform: "yeo-johnson", for "naive", "lda" and "qda".
        alpha: For "naive" and "tan", what is added to each count of a level or a word. By default
            it is 1, Laplace's smoothing, and 0 gives the plain shares of a textbook.
        confidence: Of the intervals, and of a promise.
        scheduler: The address of a Dask cluster, whose workers find the files at the same paths.
        reading: Any options of `read_table`, such as `missing`. The model remembers them.

    >>> rows = [{"debt": d, "outcome": "bad" if d > 6 else "good"} for d in [1, 3, 5, 7, 9, 5] * 5]
    >>> rows += [{"debt": 7, "outcome": "good"}, {"debt": 5, "outcome": "bad"}] * 2
    >>> predictor = train(rows, "outcome", model="naive", costs={("bad", "good"): 5})
    >>> predictor.evaluation.matrix.sum(axis=1).tolist()  # each row was tested once
    [12.0, 22.0]
    >>> predictor.predict([{"debt": 2}, {"debt": 8}])["prediction"].to_list()
    ['good', 'bad']
    """
    _check_what_to_predict(target, history, join)
    relations = Relations(group=_name(group), time=_name(time), weight=_name(weight))
    prototype = None
    if not isinstance(model, str):
        from minrisk.estimators.prototype import ScikitLearnPrototype  # It imports scikit-learn.

        prototype = ScikitLearnPrototype(model, seed, weighted=weight is not None)
        model = "naive"
    request = Request(
        target=OUTCOME if history else name_given(target),
        model=model,
        transform=transform,
        alpha=alpha,
        costs=GivenCosts.of(costs),
        positive=positive,
        min_precision=min_precision,
        min_recall=min_recall,
        beta=beta,
        confidence=confidence,
        priors=priors,
        kinds=kinds or {},
        seed=seed,
        scheduler=scheduler,
        relations=relations,
        test=test,
        by=_name(by),
        independent=independent,
        horizon=horizon,
        monotone=monotone,
        meaning=meaning,
        scale=scale,
        prototype=prototype,
        task=history.task if history else None,
        join=join,
    )
    if history:
        request.check_for_log()
    with listening() as listener:
        predictor = run_training(data, Dialect.of(reading), request, listener)
    return replace(predictor, notices=tuple(listener.heard))


def _check_what_to_predict(target: str | None, history: object, join: object) -> None:
    """Refuse anything but a table with its target, or a log with its history."""
    if history is not None and not isinstance(history, History):
        raise MinriskError(f"history is {quote(history)}. Give a minrisk.History.")
    if (target is None) == (history is None):
        raise MinriskError("Give the target of a table, or else the history of an event log.")
    if join is not None and history is None:
        raise MinriskError("join adds columns to an event log. Give a history, or leave it out.")


def _name(column: str | None) -> str | None:
    """Return the name of a column that the user has given, or None if they gave none."""
    return None if column is None else name_given(column)
