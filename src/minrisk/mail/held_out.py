"""Score mails by counts that leave them out: to fit the calibration, and to cross-validate.

The calibration is fitted to sketches of mails that a user has labelled. Stored scores would not
do, because each would depend on what had been learnt by then.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from minrisk.base.arrays import Floats
from minrisk.base.errors import MinriskError, quote
from minrisk.mail import bulk_counts, spam_score, store
from minrisk.mail.bulk_counts import CountTable, UInt32s
from minrisk.mail.classifying import SCORING_BATCH_MAILS
from minrisk.mail.feature_counts import Change
from minrisk.mail.feature_keys import GROUP_COUNT, KEY_BYTES, SKETCH_KEYS, Features, features_of
from minrisk.mail.message import Message
from minrisk.mail.spam_score import Calibration, MailCosts, Totals

if TYPE_CHECKING:
    from minrisk.evaluation.evaluation import Evaluation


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
    if table is None:
        table = bulk_counts.load(database)

    def log_odds_of_class(is_spam: bool) -> Floats:
        rows = database.execute("SELECT keys FROM sketches WHERE spam = ? ORDER BY id", (is_spam,))
        return _leave_one_out([sketch for (sketch,) in rows], table, totals, is_spam=is_spam)

    spam = log_odds_of_class(True)
    ham = log_odds_of_class(False)
    calibration = fit_calibration(spam, ham)
    database.execute("DELETE FROM calibration")
    database.execute(
        "INSERT INTO calibration (slope, shift, changes, spam, ham) VALUES (?, ?, 0, ?, ?)",
        (calibration.slope, calibration.shift, spam.tobytes(), ham.tobytes()),
    )


def _leave_one_out(
    sketches: list[bytes], table: CountTable, totals: Totals, *, is_spam: bool
) -> Floats:
    """Return the log-odds, [mails], of counted mails of one class, each without its own counts."""
    if any(len(each) % KEY_BYTES or len(each) < KEY_BYTES * GROUP_COUNT for each in sketches):
        raise store.damaged("a sketch of the wrong length")
    if not sketches or not len(table.keys):
        return np.zeros(len(sketches))
    keys, group_of_key, group_sizes = _unpacked(sketches)

    positions = np.minimum(np.searchsorted(table.keys, keys), len(table.keys) - 1)
    is_known = table.keys[positions] == keys
    spam = np.where(is_known, table.spam[positions], np.uint32(0))
    ham = np.where(is_known, table.ham[positions], np.uint32(0))
    if is_spam:
        spam = np.maximum(spam, 1) - 1
        totals = totals._replace(spam=max(totals.spam - 1, 0))
    else:
        ham = np.maximum(ham, 1) - 1
        totals = totals._replace(ham=max(totals.ham - 1, 0))

    weights = bulk_counts.weight_table(spam, ham, totals)
    pairs = weights.pair_of_feature
    evidence = bulk_counts.group_sums(weights.evidence[pairs], group_of_key, len(group_sizes))
    presence = bulk_counts.group_sums(weights.presence[pairs], group_of_key, len(group_sizes))
    # A sum over a group's sampled keys is scaled up to all of its keys.
    expansion = group_sizes / np.clip(group_sizes, 1, SKETCH_KEYS)
    return bulk_counts.log_odds_of_groups(evidence * expansion, presence * expansion, totals)


def _unpacked(sketches: list[bytes]) -> tuple[UInt32s, UInt32s, UInt32s]:
    """Return the sketches' sorted keys, each key's group, and the full size of each group.

    Groups are numbered through all sketches, so the sizes have the shape [mails * groups].
    """
    arrays = [np.frombuffer(sketch, np.uint32) for sketch in sketches]
    group_sizes = np.concatenate([each[:GROUP_COUNT] for each in arrays])
    keys = np.concatenate([each[GROUP_COUNT:] for each in arrays])
    sample_sizes = np.minimum(group_sizes, SKETCH_KEYS)
    if sample_sizes.sum() != len(keys):
        raise store.damaged("a sketch of the wrong length")
    groups = np.repeat(np.arange(len(group_sizes), dtype=np.uint64), sample_sizes)
    entries = (keys.astype(np.uint64) << 32) | groups
    entries.sort()  # The search for sorted keys walks forward through memory.
    return (entries >> 32).astype(np.uint32), entries.astype(np.uint32), group_sizes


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
    """How a filter did on sorted mail, when each mail was judged by the other folds.

    Attributes:
        mails: How many distinct mails were judged.
        folds: The number of folds.
        lost_ham: How many ham were called spam.
        missed_spam: How many spam were called ham.
        unsure: How many mails were called unsure.
        copies: How many mails were left out as copies of others.
        in_both: How many mails were left out because they are among both the spam and the ham.
        evaluation: The `Evaluation` of the probabilities and the verdicts.
    """

    mails: int
    folds: int
    lost_ham: int
    missed_spam: int
    unsure: int
    copies: int
    in_both: int
    evaluation: "Evaluation"


def cross_validate(
    spam: Iterable[Message], ham: Iterable[Message], costs: MailCosts, *, folds: int, seed: int
) -> MailEvaluation:
    """Cross-validate a new filter in memory, with stratified folds.

    A copy of a mail would be its own training data, so each mail counts once.
    """
    from minrisk.decisions.costs import UNDECIDED, Costs
    from minrisk.evaluation.evaluate_rows import evaluate

    if not isinstance(folds, int | np.integer) or folds < 2:
        raise MinriskError(f"The number of folds is {quote(folds)}. Give a whole number from 2 on.")
    spam_by_digest, spam_copies = _distinct_features(spam)
    ham_by_digest, ham_copies = _distinct_features(ham)
    in_both = spam_by_digest.keys() & ham_by_digest.keys()
    spams = [spam_by_digest[digest] for digest in sorted(spam_by_digest.keys() - in_both)]
    hams = [ham_by_digest[digest] for digest in sorted(ham_by_digest.keys() - in_both)]
    if min(len(spams), len(hams)) < folds:
        raise MinriskError(
            f"There are {len(spams):,} spam and {len(hams):,} ham that are distinct, and "
            f"{folds} folds need {folds} of each. Give more mail, or fewer folds."
        )

    probabilities = _out_of_fold_probabilities(spams, hams, folds=folds, seed=seed)
    truth = ["spam"] * len(spams) + ["ham"] * len(hams)
    cutoffs = costs.cutoffs()
    verdicts = [cutoffs.label(probability) for probability in probabilities]
    decisions = [UNDECIDED if verdict == "unsure" else verdict for verdict in verdicts]
    error_costs = {("ham", "spam"): costs.lost_ham, ("spam", "ham"): costs.missed_spam}
    cost_table = Costs(error_costs, reject=costs.unsure)
    return MailEvaluation(
        mails=len(truth),
        folds=folds,
        lost_ham=verdicts[len(spams) :].count("spam"),
        missed_spam=verdicts[: len(spams)].count("ham"),
        unsure=verdicts.count("unsure"),
        copies=spam_copies + ham_copies,
        in_both=len(in_both),
        evaluation=evaluate(truth, probabilities, decisions, "spam", costs=cost_table, seed=seed),
    )


def _distinct_features(mails: Iterable[Message]) -> tuple[dict[bytes, Features], int]:
    """Return the features of each distinct mail by its digest, and the number of copies."""
    pairs = [(mail.digest(), features_of(mail)) for mail in mails]
    distinct = dict(pairs)
    return distinct, len(pairs) - len(distinct)


def _out_of_fold_probabilities(
    spams: list[Features], hams: list[Features], *, folds: int, seed: int
) -> list[float]:
    """Return the spam probability of each spam and then of each ham, from the other folds."""
    random = np.random.default_rng(seed)
    fold_of_mail = np.concatenate([random.permutation(len(each)) % folds for each in (spams, hams)])
    mails = spams + hams
    changes = [Change(b"".join(mail), spam=1, ham=0) for mail in spams]
    changes += [Change(b"".join(mail), spam=0, ham=1) for mail in hams]
    sketches = [bulk_counts.sketch_of(mail) for mail in mails]

    log_odds = np.empty(len(mails))
    for fold in range(folds):
        learnt = np.flatnonzero(fold_of_mail != fold)
        learnt_spam = learnt[learnt < len(spams)]
        learnt_ham = learnt[learnt >= len(spams)]
        totals = Totals(spam=len(learnt_spam), ham=len(learnt_ham))
        table = CountTable().plus([changes[index] for index in learnt])
        calibration = fit_calibration(
            _leave_one_out(_sample(sketches, learnt_spam), table, totals, is_spam=True),
            _leave_one_out(_sample(sketches, learnt_ham), table, totals, is_spam=False),
        )
        scorer = bulk_counts.BatchScorer(table, totals)
        tested = np.flatnonzero(fold_of_mail == fold)
        for batch in np.array_split(tested, len(tested) // SCORING_BATCH_MAILS + 1):
            scores = scorer.log_odds([mails[index] for index in batch])
            log_odds[batch] = [calibration.apply(score) for score in scores]
    return [spam_score.logistic(each) for each in log_odds]


def _sample(sketches: list[bytes], indexes: NDArray[np.intp]) -> list[bytes]:
    """Return the sketches that a store would keep of these mails, which are sorted by digest."""
    return [sketches[index] for index in indexes[: store.MAX_SKETCHES]]
