"""Score mails by counts that leave them out: to fit the calibration, and to state the errors.

The calibration is fitted to sketches of mails that a user has labelled. Stored scores would not
do, because each would depend on what had been learnt by then.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from minrisk.base.arrays import Floats
from minrisk.base.errors import MinriskError, quote
from minrisk.mail import bulk_counts, sketch_scores, spam_score, store, store_formats
from minrisk.mail.bulk_counts import CountTable
from minrisk.mail.classifying import SCORING_BATCH_MAILS
from minrisk.mail.date_order import Periods, periods_of
from minrisk.mail.feature_counts import Change
from minrisk.mail.feature_keys import Features, features_of
from minrisk.mail.forwarded import unwrapped
from minrisk.mail.message import Message
from minrisk.mail.sketch_scores import DatedSample, leave_one_out
from minrisk.mail.spam_score import Calibration, MailCosts, Totals

if TYPE_CHECKING:
    from minrisk.evaluation.evaluation import Evaluation

# A store's errors are those on the later half of its mails, which is judged a tenth at a time.
_PERIOD_STARTS = 0.5, 0.6, 0.7, 0.8, 0.9


class CalibrationSettings:
    """The constants of the calibration. They were chosen on both corpora of benchmarks/mail.py."""

    min_mails = 10
    """The number of mails of each class below which nothing is corrected."""
    ridge = np.array([0.6, 0.5])
    """The penalties that pull the slope and the shift toward no correction."""
    min_gain = 2.5
    """The gain in log likelihood from which a correction starts to count.

    Chance alone gives two parameters a gain of 1, and passes 2.5 one time in twelve.
    """
    full_gain = 5.0
    """The gain in log likelihood from which a correction counts fully."""
    min_slope = 0.25
    """The least slope, so that a correction neither flattens nor reverses the scores."""
    max_newton_steps = 100
    """The most steps of Newton's method."""
    tolerance = 1e-9
    """The size of a step, and of a rise in the loss, that counts as none."""


def refit_calibration(database: store.Database, table: CountTable | None = None) -> None:
    """Fit and store the calibration. `table` has the store's counts, if they are loaded already."""
    totals = store.totals_of(database)

    def log_odds_of_class(is_spam: bool) -> Floats:
        rows = database.execute("SELECT keys FROM sketches WHERE spam = ? ORDER BY id", (is_spam,))
        sketches = [sketch for (sketch,) in rows]
        counts = table or bulk_counts.load(database, only=sketch_scores.sorted_keys(sketches))
        return leave_one_out(sketches, counts, totals, is_spam=is_spam)

    spam = log_odds_of_class(True)
    ham = log_odds_of_class(False)
    calibration = fit_calibration(spam, ham)
    database.execute("DELETE FROM calibration")
    database.execute(
        "INSERT INTO calibration (slope, shift, changes, spam, ham) VALUES (?, ?, 0, ?, ?)",
        (calibration.slope, calibration.shift, spam.tobytes(), ham.tobytes()),
    )


def scores_in_date_order(database: store.Database) -> tuple[Floats, Floats] | None:
    """Return the uncalibrated log-odds of the later spam and ham, each judged by earlier mail.

    The result is None if the mails are too few, or if their dates do not put them in order.
    """
    samples = []
    all_sketches = []
    query = "SELECT keys, head FROM sketches JOIN mails USING (id) WHERE sketches.spam = ?"
    for is_spam in True, False:
        sketches = []
        times = []
        for sketch, head in database.execute(query, (is_spam,)):
            sketches.append(sketch)
            times.append(Message(store_formats.unpacked_header(head), b"").arrival_time())
        periods = periods_of(times, _PERIOD_STARTS)
        if periods is None:
            return None
        samples.append(DatedSample(sketches, periods))
        all_sketches += sketches

    spam, ham = samples
    table = bulk_counts.load(database, only=sketch_scores.sorted_keys(all_sketches))
    totals = store.totals_of(database)
    return (
        sketch_scores.in_date_order(spam, ham, table, totals, is_spam=True),
        sketch_scores.in_date_order(spam, ham, table, totals, is_spam=False),
    )


def fit_calibration(spam: Floats, ham: Floats) -> Calibration:
    """Fit Platt scaling to the log-odds of spam, [spam], and of ham, [ham].

    It is a ridge logistic regression by Newton's method, in which both classes weigh the same.
    The correction is then shrunk by as much as chance could explain its gain.

    >>> fit_calibration(np.array([1.0, 2.0]), np.array([-1.0]))
    Calibration(slope=1.0, shift=0.0)
    """
    settings = CalibrationSettings
    if min(len(spam), len(ham)) < settings.min_mails:
        return Calibration()
    identity = np.array(Calibration())
    class_sizes = np.array([len(spam), len(ham)])
    weights = np.repeat(class_sizes.mean() / class_sizes, class_sizes)
    # The rows of ham are negated, so `design @ line` is the margin of each mail's true class.
    design = np.column_stack([np.append(spam, -ham), np.repeat([1.0, -1.0], class_sizes)])

    def log_loss(line: Floats) -> float:
        return float(weights @ np.logaddexp(0, -design @ line))

    def penalised_loss(line: Floats) -> float:
        return log_loss(line) + float(np.sum(settings.ridge * (line - identity) ** 2) / 2)

    line = identity
    for _ in range(settings.max_newton_steps):
        residuals = np.exp(-np.logaddexp(0, design @ line))
        descent = design.T @ (weights * residuals) - settings.ridge * (line - identity)
        curvature = weights * residuals * (1 - residuals)
        hessian = (design.T * curvature) @ design + np.diag(settings.ridge)
        step = np.linalg.solve(hessian, descent)
        while penalised_loss(line + step) > penalised_loss(line) + settings.tolerance:
            step /= 2
        line = line + step
        if np.abs(step).max() < settings.tolerance:
            break

    gain = log_loss(identity) - log_loss(line)
    share = np.interp(gain, [settings.min_gain, settings.full_gain], [0, 1])
    slope, shift = (identity + share * (line - identity)).tolist()
    return Calibration(max(slope, settings.min_slope), shift)


@dataclass(frozen=True)
class MailEvaluation:
    """How a filter did on sorted mail, when each mail was judged by a filter that lacked it.

    Attributes:
        mails: How many distinct mails were judged.
        folds: The number of folds.
        lost_ham: How many ham were called spam.
        missed_spam: How many spam were called ham.
        unsure: How many mails were called unsure.
        copies: How many mails were left out as copies of others.
        in_both: How many mails were left out because they are among both the spam and the ham.
        evaluation: The `Evaluation` of the probabilities and the verdicts.
        in_date_order: Whether each fold was judged by earlier mail alone. The oldest mails are
            then only learnt. Otherwise the folds are shuffled, which flatters.
    """

    mails: int
    folds: int
    lost_ham: int
    missed_spam: int
    unsure: int
    copies: int
    in_both: int
    evaluation: "Evaluation"
    in_date_order: bool


class _Example(NamedTuple):
    """A mail's features, and when it arrived."""

    features: Features
    time: float | None


def cross_validate(
    spam: Iterable[Message], ham: Iterable[Message], costs: MailCosts, *, folds: int, seed: int
) -> MailEvaluation:
    """Cross-validate a new filter in memory, in date order if the mails' dates allow it.

    A copy of a mail would be its own training data, so each mail counts once.
    """
    from minrisk.decisions.costs import UNDECIDED, Costs
    from minrisk.evaluation.evaluate_rows import evaluate

    if not isinstance(folds, int | np.integer) or folds < 2:
        raise MinriskError(f"The number of folds is {quote(folds)}. Give a whole number from 2 on.")
    spam_by_digest, spam_copies = _distinct_examples(spam)
    ham_by_digest, ham_copies = _distinct_examples(ham)
    in_both = spam_by_digest.keys() & ham_by_digest.keys()
    spams = [spam_by_digest[digest] for digest in sorted(spam_by_digest.keys() - in_both)]
    hams = [ham_by_digest[digest] for digest in sorted(ham_by_digest.keys() - in_both)]
    if min(len(spams), len(hams)) < folds:
        raise MinriskError(
            f"There are {len(spams):,} spam and {len(hams):,} ham that are distinct, and "
            f"{folds} folds need {folds} of each. Give more mail, or fewer folds."
        )

    periods = _periods(spams, hams, folds)
    if periods is None:
        random = np.random.default_rng(seed)
        shuffled = [random.permutation(len(each)) % folds + 1 for each in (spams, hams)]
        fold_of_mail = np.concatenate(shuffled)
    else:
        fold_of_mail = periods
    probabilities = _out_of_fold_probabilities(
        spams, hams, fold_of_mail, in_date_order=periods is not None
    )
    judged_spam = int(np.count_nonzero(fold_of_mail[: len(spams)]))
    truth = ["spam"] * judged_spam + ["ham"] * (len(probabilities) - judged_spam)
    cutoffs = costs.cutoffs()
    verdicts = [cutoffs.label(probability) for probability in probabilities]
    decisions = [UNDECIDED if verdict == "unsure" else verdict for verdict in verdicts]
    error_costs = {("ham", "spam"): costs.lost_ham, ("spam", "ham"): costs.missed_spam}
    cost_table = Costs(error_costs, reject=costs.unsure)
    return MailEvaluation(
        mails=len(truth),
        folds=folds,
        lost_ham=verdicts[judged_spam:].count("spam"),
        missed_spam=verdicts[:judged_spam].count("ham"),
        unsure=verdicts.count("unsure"),
        copies=spam_copies + ham_copies,
        in_both=len(in_both),
        evaluation=evaluate(truth, probabilities, decisions, "spam", costs=cost_table, seed=seed),
        in_date_order=periods is not None,
    )


def _distinct_examples(mails: Iterable[Message]) -> tuple[dict[bytes, _Example], int]:
    """Return each distinct mail that would be learnt by its digest, and the number of copies."""
    pairs = [
        (each.digest(), _Example(features_of(each), each.arrival_time()))
        for mail in mails
        for each in unwrapped(mail)
    ]
    distinct = dict(pairs)
    return distinct, len(pairs) - len(distinct)


def _periods(spams: list[_Example], hams: list[_Example], folds: int) -> Periods | None:
    """Return the period of each spam and then of each ham, with one before the first fold."""
    starts = [fold / (folds + 1) for fold in range(1, folds + 1)]
    of_spam = periods_of([each.time for each in spams], starts)
    of_ham = periods_of([each.time for each in hams], starts)
    if of_spam is None or of_ham is None:
        return None
    return np.concatenate([of_spam, of_ham])


def _out_of_fold_probabilities(
    spams: list[_Example],
    hams: list[_Example],
    fold_of_mail: NDArray[np.intp],
    *,
    in_date_order: bool,
) -> list[float]:
    """Return the spam probability of each spam and then of each ham, except those of fold 0.

    A fold is judged by the earlier folds if they are in date order, and else by all others.
    """
    mails = [each.features for each in spams + hams]
    changes = [Change(b"".join(mail), spam=1, ham=0) for mail in mails[: len(spams)]]
    changes += [Change(b"".join(mail), spam=0, ham=1) for mail in mails[len(spams) :]]
    sketches = [bulk_counts.sketch_of(mail) for mail in mails]

    log_odds = np.empty(len(mails))
    for fold in np.unique(fold_of_mail[fold_of_mail > 0]):
        learnt = np.flatnonzero(fold_of_mail < fold if in_date_order else fold_of_mail != fold)
        learnt_spam = learnt[learnt < len(spams)]
        learnt_ham = learnt[learnt >= len(spams)]
        totals = Totals(spam=len(learnt_spam), ham=len(learnt_ham))
        table = CountTable().plus([changes[index] for index in learnt])
        calibration = fit_calibration(
            leave_one_out(_sample(sketches, learnt_spam), table, totals, is_spam=True),
            leave_one_out(_sample(sketches, learnt_ham), table, totals, is_spam=False),
        )
        scorer = bulk_counts.BatchScorer(table, totals)
        tested = np.flatnonzero(fold_of_mail == fold)
        for batch in np.array_split(tested, len(tested) // SCORING_BATCH_MAILS + 1):
            scores = scorer.log_odds([mails[index] for index in batch])
            log_odds[batch] = [calibration.apply(score) for score in scores]
    return [spam_score.logistic(each) for each in log_odds[fold_of_mail > 0]]


def _sample(sketches: list[bytes], indexes: NDArray[np.intp]) -> list[bytes]:
    """Return the sketches that a store would keep of these mails, which are sorted by digest."""
    return [sketches[index] for index in indexes[: store.MAX_SKETCHES]]
