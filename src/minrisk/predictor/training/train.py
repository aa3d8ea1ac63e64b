"""`minrisk.train`, which turns its arguments into a request for `workflow`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

from minrisk.base.arrays import PriorsLike
from minrisk.base.errors import MinriskError, quote
from minrisk.data.history.recipe import OUTCOME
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
from minrisk.predictor.user_frames import (
    Data,
    PathLike,
    ReadingOptions,
    dialect_given,
    kinds_given,
    name_given,
)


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
    """Fit a model to a table, test it on rows that it did not see, and set its decision rule.

    The result is the same `Predictor` that the command `minrisk train` saves. Its `evaluation` has
    the figures of the test. Each notice about the data is given as a `MinriskWarning`.

    The test is chosen from the data, unless you say how the rows are related. Rows of the same
    entity and copies of a row stay on one side of each split. If the rows change over time, the
    model is tested on the latest ones.

    Args:
        data: A path or a list of paths; a pandas, Polars or Arrow table; or a list of dicts. A
            table is read in the same way as a file, so the text "1,5" can become a number, and
            columns of IDs are left out.
        target: The name of the column that holds the labels.
        history: A `History`, in place of a target. The data is then an event log, and the model
            is backtested at the log's latest cut-off.
        join: For an event log, a table with one row for each entity, whose columns are added.
        model: "auto" (the default model), "naive", "tan", "lda", "qda" or "scorecard". It can also
            be any scikit-learn classifier or pipeline with `predict_proba`, which is cloned for
            each fit, and is calibrated if that clearly lowers its log loss.
        costs: What each decision costs, as `Costs`, as a mapping `{(true class, action): cost}`,
            or as the path of a cost matrix. Each row then gets the action of least expected cost.
        positive: The class to find. An obvious one, such as 1, yes or spam, is inferred.
        min_precision, min_recall: Set a threshold that promises at least this precision or recall
            on new rows. The rows that test the promise, up to a third of all, are not learnt.
            With more than two classes and no `positive`, `min_precision` promises that share of
            correct decisions, and the rows that are too uncertain get "undecided".
        beta: Set the threshold that has the highest F-beta score.
        kinds: A mapping from column to kind, for the columns whose kind is not to be guessed.
            `NaiveBayes` lists the kinds, and "ignore" leaves a column out. If one column alone
            predicts the label, no promise is made until you give that column a kind.
        seed: The seed of every random choice.
        group: The column that says which entity each row belongs to, such as a customer. The
            model is then tested on new groups, and intervals and promises count groups, not rows.
        time: The column that orders the rows. The model is then tested on the latest third.
        horizon: How long a label takes to become known, such as "90d" or "6mo", or a number if the
            times are numbers. The test leaves this gap between the training and the test rows.
        independent: Test on shuffled rows, whatever the data suggests.
        test: A table to test on, in any form that `data` may have. The model learns only `data`.
            Test rows that are also in `data` are left out of the test.
        weight: The column of survey weights.
        by: A column that divides the rows into segments. `evaluation.segments` then has the
            figures of each segment.
        monotone: A mapping from column to "up" or "down". With `{"income": "down"}`, the positive
            class's probability never rises as the income grows.
        meaning: Also use the meaning of each text, which needs the extra `meaning`. True takes the
            default encoder, which is downloaded once. You can also give the name of a model on
            the Hugging Face Hub, or a folder.
        scale: For a scorecard, three numbers: a score, the odds at that score, and the points that
            double the odds. The default is (600, 50, 20).
        priors: Each class's share of the rows that the model will decide, if it differs from the
            share in training.
        transform: "yeo-johnson" makes numbers more nearly normal, for "naive", "lda" and "qda".
        alpha: For "naive" and "tan", the amount that is added to each count of a level or a word.
            The default is 1, which is Laplace smoothing. With 0, the counts are used as they are.
        confidence: The confidence level of the intervals, and of a promise.
        scheduler: The address of a Dask cluster. Its workers must find the files at the same paths.
        reading: Any options of `read_table`, such as `missing`. The predictor remembers them.

    >>> rows = [{"debt": d, "outcome": "bad" if d > 6 else "good"} for d in [1, 3, 5, 7, 9, 5] * 5]
    >>> rows += [{"debt": 7, "outcome": "good"}, {"debt": 5, "outcome": "bad"}] * 2
    >>> predictor = train(rows, "outcome", model="naive", costs={("bad", "good"): 5})
    >>> predictor.evaluation.matrix.sum(axis=1).tolist()  # each row was tested once
    [12.0, 22.0]
    >>> predictor.predict([{"debt": 2}, {"debt": 8}])["prediction"].to_list()
    ['good', 'bad']
    """
    dialect = dialect_given(train, reading)
    _check_what_to_predict(target, history, join)
    relations = Relations(group=_name(group), time=_name(time), weight=_name(weight))
    user_estimator = None
    if not isinstance(model, str):
        from minrisk.estimators.prototype import ScikitLearnPrototype  # It imports scikit-learn.

        user_estimator = ScikitLearnPrototype(model, seed)
    request = Request(
        target=OUTCOME if history else name_given(target),
        model=model if isinstance(model, str) else None,
        transform=transform,
        alpha=alpha,
        costs=GivenCosts.of(costs),
        positive=positive,
        min_precision=min_precision,
        min_recall=min_recall,
        beta=beta,
        confidence=confidence,
        priors=priors,
        kinds=kinds_given(kinds),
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
        user_estimator=user_estimator,
        task=history,
        join=join,
    )
    if history:
        request.check_for_log()
    with listening() as listener:
        predictor = run_training(data, dialect, request, listener)
    return replace(predictor, notices=tuple(listener.heard))


def _check_what_to_predict(target: str | None, history: object, join: object) -> None:
    """Refuse anything but a table with its target, or a log with its history."""
    if history is not None and not isinstance(history, History):
        raise MinriskError(f"history is {quote(history)}. Give a minrisk.History.")
    if (target is None) == (history is None):
        raise MinriskError("Give the target of a table, or else the history of an event log.")
    if hasattr(target, "__len__") and not isinstance(target, str):
        raise MinriskError(
            "target must be the name of a column, and not the labels themselves. Put the labels "
            "into the table, as in train(X.assign(label=y), 'label')."
        )
    if join is not None and history is None:
        raise MinriskError("join adds columns to an event log. Give a history, or leave it out.")


def _name(column: str | None) -> str | None:
    """Return the name of a column that the user has given, or None if they gave none."""
    return None if column is None else name_given(column)
