"""Put a decided case into the sentences and figures that the case page lays out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from minrisk.base import formatting
from minrisk.data.tables.labels import Label
from minrisk.decisions.break_even import cheapest_ranges
from minrisk.output.report.action_words import ActionWords, class_words
from minrisk.output.server.case_form import Mark, form_columns
from minrisk.predictor.inspecting.contributions import default_class
from minrisk.predictor.predicting.case import Case, CaseDecision, Reading, decide_case
from minrisk.predictor.predictor import Predictor

# The page lists at most this many classes or choices, and this many reasons.
_MOST_LISTED = 5
_MOST_REASONS = 8
# The model is unsure if no class has this probability, or if the two likeliest are this close.
_SURE_PROBABILITY = 0.5
_CLOSE_PROBABILITIES = 0.1


@dataclass(frozen=True)
class Bar:
    """A line of `text`, perhaps with a bar whose `size` is from -1 to 1, and with a `figure`."""

    text: str
    size: float | None
    figure: str
    is_stressed: bool = False


@dataclass(frozen=True)
class Line:
    """A row of a table: a name, its figure, and perhaps how that is worked out."""

    name: str
    figure: str
    working: str = ""
    is_stressed: bool = False


@dataclass(frozen=True, kw_only=True)
class Section:
    """A part of the result, which has bars or lines, and a `note` under them.

    Attributes:
        ends: What the left and the right stand for, where the bars go both ways.
    """

    key: str
    title: str
    bars: Sequence[Bar] = ()
    ends: Sequence[str] = ()
    lines: Sequence[Line] = ()
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class Result:
    """A decided case: what to beware of, the decision, why it was taken, and the details."""

    caveat: str
    decision: str
    why: str
    sections: list[Section]


@dataclass(frozen=True)
class CaseAnswer:
    """A mark or None for each field, and the result unless a mark is an error."""

    marks: list[Mark | None]
    result: Result | None


def answer_case(predictor: Predictor, values: Sequence[str]) -> CaseAnswer:
    """Return the answer for what was typed into the form's fields, in their order."""
    columns = form_columns(predictor)
    typed = {column.name: value for column, value in zip(columns, values, strict=True)}
    case = decide_case(predictor, typed)
    marks = [column.mark(typed[column.name], case.readings[column.name]) for column in columns]
    decision = case.decision
    if decision is None:
        return CaseAnswer(marks, None)

    words = _action_words(predictor, decision)
    readings = _filled_readings(predictor, case)
    sections = [
        _probabilities(predictor, decision),
        _expected_costs(predictor, decision, words),
        _points(predictor, decision),
        _reasons(decision) if readings else None,
    ]
    result = Result(
        caveat=_caveat(predictor, readings, decision),
        decision=f"Decision: {words.decision(_choice(decision))}",
        why=_why(predictor, decision, words),
        sections=[section for section in sections if section],
    )
    return CaseAnswer(marks, result)


def _action_words(predictor: Predictor, decision: CaseDecision) -> ActionWords:
    """Return the words for the actions, in which to decide for the class of interest is to flag."""
    flagged_class = predictor.positive_class
    if predictor.costs is not None and len(predictor.classes) == 2:
        flagged_class = default_class(predictor)
    if flagged_class not in decision.risks.prices.choices:
        flagged_class = None
    return ActionWords(predictor.target, predictor.classes, flagged_class, subject="the case")


def _filled_readings(predictor: Predictor, case: Case) -> list[Reading]:
    """Return the readings of the columns that the model uses, without those of gaps."""
    plan = predictor.model.plan
    used = [case.readings[plan.name_of(column)] for column in plan.used_columns]
    return [reading for reading in used if reading.value is not None]


def _choice(decision: CaseDecision) -> Label:
    """Return the action that is taken."""
    return decision.risks.prices.choices[int(decision.risks.chosen[0])]


def _outcome(predictor: Predictor, label: Label) -> str:
    """Return a class in words that no action has, such as "Churn = Yes"."""
    return class_words(label, predictor.target)


def _chance(probability: float) -> str:
    """Return a probability as a percentage with one decimal."""
    return formatting.percent(probability, decimals=1)


def _caveat(predictor: Predictor, filled: list[Reading], decision: CaseDecision) -> str:
    """Return why the decision says little about this case, or ""."""
    if not filled:
        return "The case is empty, so this is the answer for a case of which nothing is known."
    if all(reading.is_unknown for reading in filled):
        return "The model has no idea: it knows none of the values that were filled in."
    if not decision.reasons:
        return "The model has no idea: nothing sets this case apart from a typical one."
    second, first = np.sort(decision.posterior)[-2:]
    is_close = predictor.rule is None and first - second < _CLOSE_PROBABILITIES
    if first < _SURE_PROBABILITY or is_close:
        return "The model is unsure: no outcome is clearly the likeliest."
    return ""


def _why(predictor: Predictor, decision: CaseDecision, words: ActionWords) -> str:
    """Return how the rule leads from the probabilities to the decision."""
    position = int(decision.posterior.argmax())
    likeliest = predictor.classes[position]
    chance = _chance(decision.posterior[position])
    opening = f"The likeliest class is {_outcome(predictor, likeliest)}, at {chance}"
    if cutoff := predictor.cutoff:
        threshold = formatting.chance(cutoff.threshold)
        if cutoff.positive is None:
            return f"{opening}. A case under the threshold of {threshold} is left undecided."
        probability = decision.posterior[predictor.classes.index(cutoff.positive)]
        verdict = "is flagged" if probability >= cutoff.threshold else "is not flagged"
        return (
            f"The chance of {_outcome(predictor, cutoff.positive)} is "
            f"{formatting.chance(probability)}. "
            f"The threshold is {threshold}, so this case {verdict}."
        )
    risks = decision.risks
    choices = risks.prices.choices
    if predictor.costs is None or len(choices) == 1:
        return f"{opening}."

    choice = _choice(decision)
    rival = risks.best_other(risks.chosen)[0]
    is_surprising = choice != likeliest and choice in predictor.classes
    least_cost = formatting.money(risks.risks[0, risks.chosen[0]])
    rival_cost = formatting.money(risks.risks[0, rival])
    return (
        f"{opening}. {'But' if is_surprising else 'Here,'} {words.of_action(choice)} has the "
        f"lowest expected cost: {least_cost}, against {rival_cost} for "
        f"{words.of_action(choices[rival])}."
    )


def _as_heading(words: str) -> str:
    """Return the words with a capital first letter. The others stay as they are."""
    return words[:1].upper() + words[1:]


def _probabilities(predictor: Predictor, decision: CaseDecision) -> Section:
    """Return the likeliest classes."""
    posterior = decision.posterior
    order = np.argsort(-posterior, kind="stable")
    bars = [
        Bar(f"{predictor.classes[k]}", float(posterior[k]), _chance(posterior[k]))
        for k in order[:_MOST_LISTED]
    ]
    rest = posterior[order[_MOST_LISTED:]]
    note = f"The other {len(rest):,} together: {_chance(rest.sum())}." if len(rest) else ""
    title = "Chances (probabilities)" + (f" for {predictor.target}" if predictor.target else "")
    return Section(key="chances", title=title, bars=bars, note=note)


def _expected_costs(
    predictor: Predictor, decision: CaseDecision, words: ActionWords
) -> Section | None:
    """Return the cheapest choices, each with the sum that gives its expected cost."""
    if predictor.costs is None:
        return None
    risks = decision.risks
    order = np.argsort(risks.risks[0], kind="stable")
    lines = [
        Line(
            name=_as_heading(words.of_action(risks.prices.choices[k])),
            figure=formatting.money(risks.risks[0, k]),
            working=_working(predictor, decision, k),
            is_stressed=bool(k == risks.chosen[0]),
        )
        for k in order[:_MOST_LISTED].tolist()
    ]
    notes = _break_even(predictor, decision, words)
    if (risks.risks < 0).any():
        notes.append("A negative cost is a gain.")
    if n_left_out := len(order) - len(lines):
        notes.append(f"Costlier choices not shown: {n_left_out:,}.")
    return Section(key="costs", title="Expected costs", lines=lines, note=" ".join(notes))


def _break_even(predictor: Predictor, decision: CaseDecision, words: ActionWords) -> list[str]:
    """Return a sentence for each chance at which the decision turns, if there are two classes."""
    if len(predictor.classes) != 2:
        return []
    label = default_class(predictor)
    positive = predictor.classes.index(label)
    ranges = cheapest_ranges(decision.costs[1 - positive], decision.costs[positive])
    choices = decision.risks.prices.choices
    return [
        f"For this case, {words.of_action(choices[choice])} costs less than "
        f"{words.of_action(choices[previous])} when the chance of {words.of_class(label)} is over "
        f"{formatting.chance(threshold)}."
        for (_, previous), (threshold, choice) in pairwise(ranges)
    ]


def _working(predictor: Predictor, decision: CaseDecision, choice: int) -> str:
    """Return a choice's expected cost as a sum over the classes, or "" if that is too long."""
    costs = decision.costs[:, choice]
    if not np.ptp(costs):
        return "whatever the outcome"
    chances = map(formatting.chance, decision.posterior)
    terms = _action_words(predictor, decision).cost_terms(costs, chances)
    return " + ".join(terms) if len(terms) <= _MOST_LISTED else ""


def _points(predictor: Predictor, decision: CaseDecision) -> Section | None:
    """Return a scorecard's points, and their sum."""
    card = predictor.card
    if card is None or decision.points is None:
        return None
    total = card.base + sum(decision.points.values())
    lines = [
        Line("Base points", f"{card.base}"),
        *(Line(name, f"{points:+}") for name, points in decision.points.items()),
        Line("Total", f"{total}", is_stressed=True),
    ]
    positive = predictor.classes[card.factor.positive]
    note = f"The more points, the less likely is {_outcome(predictor, positive)}."
    return Section(key="points", title=f"Points: {total}", lines=lines, note=note)


def _reasons(decision: CaseDecision) -> Section | None:
    """Return the strongest reasons, as bars that go right for the decision and left against it."""
    if not decision.reasons:
        return None
    strongest = sorted(decision.reasons, key=lambda reason: -abs(reason.log_odds))[:_MOST_REASONS]
    longest = abs(strongest[0].log_odds)
    bars = [
        Bar(reason.sentence, reason.log_odds / longest, _factor(reason.log_odds))
        for reason in decision.reasons
        if reason in strongest
    ]
    first, second = decision.sides
    note = "Each reason compares this case with a typical training case (Shapley values)."
    if math.isfinite(decision.log_odds):
        typical = decision.typical_log_odds
        rest = decision.log_odds - typical - sum(reason.log_odds for reason in strongest)
        if formatting.odds(abs(rest)) != formatting.odds(0):
            bars.append(Bar("All weaker reasons together", None, _factor(rest)))
        start = f"Odds of {first} against {second} for a typical case"
        bars.insert(0, Bar(start, None, f"{formatting.odds(typical)} to 1", is_stressed=True))
        result = f"{formatting.odds(decision.log_odds)} to 1"
        bars.append(Bar("Odds for this case", None, result, is_stressed=True))
        note += " Together they turn the typical odds into this case's."
    ends = [f"{second}", f"{first}"]
    return Section(key="reasons", title="Reasons", bars=bars, ends=ends, note=note)


def _factor(log_odds: float) -> str:
    """Return what a reason does to the odds, as a sign to multiply or divide and a number."""
    sign = "\N{MULTIPLICATION SIGN}" if log_odds > 0 else "\N{DIVISION SIGN}"
    return f"{sign} {formatting.odds(abs(log_odds))}"
