"""A worked calculation as lines of text, with enough digits to check each by hand."""

import math
from collections.abc import Iterator
from itertools import zip_longest

import numpy as np

from minrisk.base import formatting
from minrisk.base.arrays import Flags, safe_log
from minrisk.decisions.costs import Costs, priced_choices
from minrisk.decisions.rule import Cutoff
from minrisk.explaining.worked.calculation import (
    BasePoints,
    Calculation,
    Calibration,
    ExactZero,
    GapsSummedOut,
    Normal,
    Points,
    Prior,
    PriorShift,
    Rate,
    ShapleyValue,
    Share,
    ShareGivenParent,
    Skipped,
    SkipReason,
    SmoothedBin,
    Step,
    TypicalRow,
)
from minrisk.output.report.action_words import ActionWords
from minrisk.output.report.table_layout import paragraph_lines, shortened, table_lines

_DIGITS = 6
_LONGEST_VALUE = 40  # A longer value, such as a text, is cut to this many characters.
# Without costs, a sum over more classes than this is written as 1 - the action's own probability.
_MOST_SUMMED_CLASSES = 3
# What the models take for the logarithm of 0.
_LOG_ZERO = float(safe_log(np.zeros(1))[0])
# A number whose logarithm is larger in size is written from that, as a float may not hold it.
_LARGEST_LOG = 600
# From this size on, a logarithm has too few digits left for a mantissa.
_LARGEST_EXACT_LOG = 1e8
# A smaller difference in a probability does not show in the digits that are printed.
_NEGLIGIBLE = 1e-7

_SKIP_REASONS: dict[SkipReason, str] = {
    "gap": "skipped",
    "unknown level": "skipped: unknown, or too rare in training",
    "unknown words": "skipped: no known word",
    "alike": "skipped: alike in all classes",
    "redundant": "skipped: constant, or follows from others",
}


def calculation_lines(work: Calculation) -> list[str]:
    """Return the steps, the posterior, any expected costs, and the choice."""
    lines = []
    if work.rows > 1 or work.kept:
        cells = (f"{name} = {value or ''}" for name, value in work.kept.items())
        heading = ", ".join([f"Row {work.number:,} of {work.rows:,}", *cells])
        lines += [*paragraph_lines(heading), ""]
    lines += _product_lines(work) if work.against is None else _log_odds_lines(work)
    lines += paragraph_lines(*dict.fromkeys(_notes(work)), indent="  ")
    lines += ["", *_posterior_lines(work)]
    if not isinstance(work.rule, Cutoff):
        lines += ["", *_cost_lines(work)]
    decision = _words(work).decision(work.choice)
    return [*lines, "", *paragraph_lines(f"Decision: {decision}, {_why(work)}.")]


def _words(work: Calculation) -> ActionWords:
    """Return the words that tell the calculation's actions from its classes."""
    return ActionWords(work.target, work.classes)


def _product_lines(work: Calculation) -> list[str]:
    """Return the table of the prior, the likelihoods and their product."""
    is_zero = _zero_products(work)
    rows = [["Step", "Class", "From", "Factor"]]
    for step in work.steps:
        if isinstance(step, Skipped):
            rows.append([_title(step), "", _SKIP_REASONS[step.reason], "1"])
            continue
        factors = [
            "0" if is_zero[k] and _zero_factors(step)[k] else _exp(log_factor)
            for k, log_factor in enumerate(step.log_factors)
        ]
        sources = [_source(step, k) for k in range(len(factors))]
        titles = [_title(step), *_remarks(step)]
        rows += map(
            list, zip_longest(titles, map(str, work.classes), sources, factors, fillvalue="")
        )
    for k, (label, product) in enumerate(zip(work.classes, _products(work))):
        rows.append(["" if k else "Product", str(label), "", product])
    return ["Prior x likelihoods", *table_lines(rows, "<<<<")]


def _log_odds_lines(work: Calculation) -> list[str]:
    """Return for each class but one a table of steps that add up to its log-odds."""
    against = work.classes.index(work.against)
    lines = []
    for k, label in enumerate(work.classes):
        if k == against:
            continue
        rows = [["Step", "From", "Log-odds"]]
        for step in work.steps:
            rows.append(
                [_title(step), _odds_source(step, k, against), _signed(step.log_factors[k])]
            )
        points = [step.points for step in work.steps if isinstance(step, BasePoints | Points)]
        total = f"{sum(points):,} points" if points else ""
        rows.append(["Sum", total, _signed(work.log_products[k])])
        lines += paragraph_lines(f"Log-odds of {label} against {work.against}")
        lines += table_lines(rows, "<<>")
    return lines


def _title(step: Step) -> str:
    """Return what a step is about, such as "outlook = sunny"."""
    if isinstance(step, GapsSummedOut):
        return "Gaps summed out"
    if step.column is None:
        return "A typical row" if isinstance(step, TypicalRow) else step.kind.capitalize()
    if step.value is None:
        return f"{step.column} is missing"
    return f"{step.column} = {shortened(step.value, _LONGEST_VALUE)}"


def _remarks(step: Step) -> Iterator[str]:
    """Yield the lines under a step's title: its bin, and what it is conditional on."""
    share = step.naive if isinstance(step, ShareGivenParent) else step
    if isinstance(share, Share | SmoothedBin) and share.bin:
        yield f"  bin: {share.bin}"
    if isinstance(step, ShareGivenParent):
        yield f"  given {step.parent}: {shortened(step.parent_value, _LONGEST_VALUE)}"
    if isinstance(step, Normal) and step.given:
        yield "  given the numbers above"


def _source(step: Step, k: int) -> str:
    """Return the numbers that the likelihood of class `k` comes from."""
    match step:
        case Prior(counts=counts):
            return "given" if counts is None else f"{_count(counts[k])}/{_count(counts.sum())}"
        case Share():
            fraction = _fraction(step, k)
            return fraction if step.times == 1 else f"({fraction})^{_count(step.times)}"
        case ShareGivenParent():
            return _fraction_given_parent(step, k)
        case Normal():
            return _normal(step, k)
        case Rate():
            return f"Poisson at the rate {_rate(step, k)}"
        case SmoothedBin():
            return f"smoothed from {_count(step.counts[k])} of {_count(step.totals[k])} rows"
    return ""


def _fraction(step: Share, k: int) -> str:
    """Return a share as a fraction, with any smoothing spelt out."""
    count = _count(step.counts[k])
    total = _count(step.totals[k])
    if step.alpha:
        alpha = _count(step.alpha)
        return f"({count} + {alpha})/({total} + {alpha} x {step.levels:,})"
    return f"{count}/{total}" if step.totals[k] else f"1/{step.levels:,}"


def _fraction_given_parent(step: ShareGivenParent, k: int) -> str:
    """Return a share among the rows of a parent's value, which is drawn toward the naive one."""
    naive = step.naive
    count = _count(step.counts[k])
    total = _count(step.totals[k])
    if not naive.alpha:
        return f"{count}/{total}" if step.totals[k] else _fraction(naive, k)
    prior_rows = _count(naive.alpha * naive.levels)
    return f"({count} + {prior_rows} x {_fraction(naive, k)})/({total} + {prior_rows})"


def _normal(step: Normal, k: int) -> str:
    """Return a normal's parameters. A mean far from 0 gets the digits that its z-score needs."""
    size = max(abs(step.mean[k]) / step.deviation[k], 1.0)
    digits = min(_DIGITS + int(math.log10(size)), formatting.EXACT_DIGITS)
    mean = formatting.number(step.mean[k], digits)
    text = f"normal: mean {mean}, sd {formatting.number(step.deviation[k])}"
    if step.exponent is not None or step.is_date:
        text += f", at {formatting.number(step.x, digits)}"
    return text


def _rate(step: Rate, k: int) -> str:
    """Return a Poisson rate, and the counts behind it."""
    sums = _count(step.sums[k])
    rows = _count(step.rows[k])
    if not step.alpha:
        return f"{sums}/{rows}" if step.rows[k] else formatting.number(step.overall)
    alpha = _count(step.alpha)
    return f"({sums} + {alpha} x {formatting.number(step.overall)})/({rows} + {alpha})"


def _odds_source(step: Step, k: int, against: int) -> str:
    """Return where a step in the log-odds of class `k` comes from."""
    match step:
        case ShapleyValue():
            return "Shapley value of an unknown level" if step.is_unknown else "Shapley value"
        case BasePoints():
            return f"{step.points:,} points"
        case Points():
            return f"{step.points:+,} for the bin: {shortened(step.bin, _LONGEST_VALUE)}"
        case Calibration(before=before, after=after) | PriorShift(trained=before, live=after):
            new, old = (
                f"ln({formatting.number(shares[k])}/{formatting.number(shares[against])})"
                for shares in (after, before)
            )
            return f"{new} - {old}"
    return ""


def _notes(work: Calculation) -> Iterator[str]:
    """Yield what a reader needs to check the steps. A note may come more than once."""
    for step in work.steps:
        yield from _notes_on(step)
    has_zeros = work.against is None and any(_zero_factors(step).any() for step in work.steps)
    if has_zeros and not _zero_products(work).any():
        yield f"A share of 0 counts as {_exp(_LOG_ZERO)}, so that the classes still compare."
    products = np.exp(work.log_products - work.log_products.max())
    if not np.allclose(products / products.sum(), work.posterior, atol=_NEGLIGIBLE):
        yield (
            "These lines do not add up to the posterior, which is the model's own. That happens "
            "where a value is so far out that they lose the digits in which the classes differ."
        )


def _notes_on(step: Step) -> Iterator[str]:
    """Yield the notes on one kind of step."""
    match step:
        case Share() if step.alpha:
            yield "A share is (count + alpha)/(the class's total + alpha x the number of levels)."
        case ShareGivenParent() if step.naive.alpha:
            yield (
                "Given a parent, it is (count + m x the share among all rows)/(total + m), with "
                "m = alpha x the number of levels."
            )
        case GapsSummedOut():
            yield (
                f"With no known value of {', '.join(step.parents)}, the columns that depend on it "
                "have their share among all rows. The last step turns those into the sum over all "
                "the values that a gap could have."
            )
        case Normal():
            yield (
                "A normal's density is exp(-z^2/2)/(sd x sqrt(2 pi)), with z = (value - mean)/sd. "
                "Variances divide by n, and not by n - 1. One of 0 is raised to a small floor."
            )
            if step.given:
                yield (
                    "Each mean and sd follows from the class's means and covariance, which is "
                    "shrunk where rows are few."
                )
            if step.is_date:
                yield "A date counts as its days since 1970."
            if step.exponent is not None:
                yield (
                    f"{step.column} is standardised after a Yeo-Johnson transform with lambda = "
                    f"{formatting.number(step.exponent)}."
                )
        case Rate():
            yield "A Poisson probability is rate^value x exp(-rate)/value!."
        case TypicalRow():
            yield (
                "This model has no likelihood for each column. A Shapley value is the column's "
                "part in the way from a typical training row to this one."
            )
        case BasePoints():
            yield (
                f"Even odds are at {formatting.number(step.even, 8)} points, from which the base "
                f"is measured. Each point adds -ln(2)/{formatting.number(step.double)}."
            )
        case Calibration():
            offsets = "; ".join(map(formatting.number, step.offsets))
            yield (
                "Calibration turns the estimator's probability p of each class into the score "
                f"offset + {formatting.number(step.slope)} x ln(p) - "
                f"{formatting.number(step.damped_slope)} x ln(1 - ln(p)). The new probabilities "
                f"are in proportion to exp(score), and the classes' offsets are {offsets}."
            )
        case ExactZero():
            yield (
                f"The estimator gives a probability of 0. The Shapley values take that "
                f"as {formatting.number(step.stand_in)}, and the next step as {_exp(_LOG_ZERO)}."
            )
        case PriorShift():
            yield "The prior shift is from the classes' shares in training to the given ones."


def _zero_factors(step: Step) -> Flags:
    """Return for which classes a step is a share of 0, which the models keep just above 0."""
    if isinstance(step, Share):
        return np.asarray((step.log_factors <= step.times * _LOG_ZERO) & (step.times > 0))
    is_share = isinstance(step, Prior | ShareGivenParent | SmoothedBin)
    return np.asarray((step.log_factors <= _LOG_ZERO) & is_share)


def _zero_products(work: Calculation) -> Flags:
    """Return the classes that a share of 0 rules out. There are none if one is still likely."""
    is_zero = np.any([_zero_factors(step) for step in work.steps], axis=0)
    can_be_zero = work.against is None and work.posterior[is_zero].sum() < _NEGLIGIBLE
    return np.asarray(is_zero & can_be_zero)


def _products(work: Calculation) -> list[str]:
    """Return each class's product, or its odds."""
    pairs = zip(work.log_products, _zero_products(work))
    return ["0" if is_zero else _exp(log_product) for log_product, is_zero in pairs]


def _posterior_lines(work: Calculation) -> list[str]:
    """Return each class's product over the sum of all."""
    total = _exp(float(np.logaddexp.reduce(work.log_products)))
    is_zero = _zero_products(work)
    rows = []
    for k, (label, product) in enumerate(zip(work.classes, _products(work))):
        probability = 0.0 if is_zero[k] else work.posterior[k]
        row = [str(label), f"{product}/{total}", "=", formatting.number(probability)]
        if work.against is not None:
            row[1:1] = f"exp({_signed(work.log_products[k])})/{total}", "="
        rows.append(row)
    title = "Posterior: each product divided by the sum of the products"
    if work.against is not None:
        title = "Posterior: each class's odds divided by the sum of the odds"
    return [title, *table_lines(rows, "<" * len(rows[0]))]


def _cost_lines(work: Calculation) -> list[str]:
    """Return each action's expected cost, after any formulas of the costs."""
    posterior = np.where(_zero_products(work), 0.0, work.posterior)
    probabilities = [formatting.number(p) for p in posterior]
    rows = []
    for a, (action, expected) in enumerate(zip(work.actions, posterior @ work.costs)):
        terms = _words(work).cost_terms(work.costs[:, a], probabilities)
        if work.rule is None and len(work.classes) > _MOST_SUMMED_CLASSES:
            terms = [f"1 - {probabilities[a]}"]
        first, *others = terms or ["0"]
        rows.append([_words(work).decision(action), first, "", ""])
        rows += (["", f"+ {term}", "", ""] for term in others)
        rows[-1][2:] = "=", formatting.number(expected)
    title = "Expected cost of each action: cost x probability, summed over the classes"
    if work.rule is None:
        title += " (an error costs 1)"
    return [
        *paragraph_lines(title),
        *table_lines(rows, "<<<<"),
        *paragraph_lines(*_formulas(work), indent="  "),
    ]


def _formulas(work: Calculation) -> Iterator[str]:
    """Yield the row's amounts, and each cost that is worked out from them."""
    if not isinstance(work.rule, Costs) or not work.amounts:
        return
    for name, value in work.amounts.items():
        yield f"Here {name} = {formatting.number(value, formatting.EXACT_DIGITS)}."
    _, amounts = priced_choices(work.rule, work.classes)
    for label, formulas, costs in zip(work.classes, amounts, work.costs):
        for action, formula, cost in zip(work.actions, formulas, costs):
            if isinstance(formula, str):
                yield (
                    f"To {_words(work).decision(action)} costs {formula} = "
                    f"{formatting.number(cost)} if the row has {_words(work).of_class(label)}."
                )


def _why(work: Calculation) -> str:
    """Return the clause that says how the choice follows."""
    rule = work.rule
    if not isinstance(rule, Cutoff):
        is_tie = np.count_nonzero(work.expected_costs == work.expected_costs.min()) > 1
        clause = "which has the least expected cost"
        return f"{clause}, and comes first in a tie" if is_tie else clause
    if rule.positive is None:
        subject = "the highest probability"
        probability = float(work.posterior.max())
    else:
        subject = f"the probability of {_words(work).of_class(rule.positive)}"
        probability = float(work.posterior[work.classes.index(rule.positive)])
    looks_equal = formatting.number(probability) == formatting.number(rule.threshold)
    digits = formatting.EXACT_DIGITS if looks_equal else _DIGITS
    side = "reaches" if probability >= rule.threshold else "is under"
    clause = (
        f"as {subject}, {formatting.number(probability, digits)}, {side} the threshold of "
        f"{formatting.number(rule.threshold, digits)}"
    )
    if rule.positive not in (None, work.choice) and len(work.classes) > 2:
        clause += ", and this is the likeliest other class"
    return clause


def _exp(log_value: float) -> str:
    """Return the number that has this logarithm, even if no float can hold it.

    >>> _exp(0.0), _exp(-1000.0), _exp(-1e9)
    ('1', '5.07596e-435', 'exp(-1,000,000,000)')
    """
    if abs(log_value) < _LARGEST_LOG:
        return formatting.number(math.exp(log_value))
    if abs(log_value) >= _LARGEST_EXACT_LOG:
        return f"exp({formatting.number(log_value)})"
    exponent, rest = divmod(round(log_value / math.log(10), 9), 1)
    return f"{formatting.number(10**rest)}e{int(exponent):+}"


def _signed(log_odds: float) -> str:
    """Return log-odds with their sign, in decimals that line up."""
    return f"{log_odds:+z.{_DIGITS}f}"


def _count(count: float) -> str:
    """Return a count with all its digits. Weights can make it fractional."""
    return f"{int(count):,}" if float(count).is_integer() else formatting.number(count, _DIGITS + 1)
