"""Say what to do with a model that was just trained, for the terminal and the report alike."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from minrisk.base import formatting
from minrisk.base.arrays import Flags, Floats
from minrisk.data.tables.labels import Label
from minrisk.decisions.break_even import cheapest_ranges
from minrisk.decisions.costs import UNDECIDED, Costs, cost_columns, priced_choices
from minrisk.decisions.formulas import Amount, Product, distinct_products, products_of
from minrisk.decisions.prices import Prices
from minrisk.decisions.rule import Cutoff
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.figures import FocusFigures
from minrisk.evaluation.inputs.score_columns import as_columns
from minrisk.output.report.action_words import ActionWords, amount_text
from minrisk.predictor.predictor import Predictor

# A sentence names at most this many costs, classes or actions.
_MOST_NAMED = 4
# The example is typical of the rows that are acted on given this many, and else of all rows.
_FEWEST_TYPICAL = 20
# Its amounts have this many significant digits, so that they are easy to check and nobody's own.
_EXAMPLE_DIGITS = 2
# The command asks for this many reasons a row.
_N_REASONS = 3
# With more classes than this, it asks for the few likeliest in place of a column for each class.
_MOST_PROBABILITY_COLUMNS = 5
_N_LIKELIEST = 3
_LEAST_COST = "Give each row the action with the least expected cost (the Bayes decision)."


@dataclass(frozen=True)
class Advice:
    """How a model's probabilities become actions.

    Attributes:
        sentences: The costs, the rule that follows from them, and an example, by their headings.
        purpose: What the `command` does, as the words that lead to it.
    """

    sentences: dict[str, str]
    purpose: str
    command: str


def advice_for(predictor: Predictor, model_file: str | None = None) -> Advice:
    """Return the advice. Its command is for the `model_file`, and without one it is Python."""
    assert predictor.evaluation is not None
    evaluation = predictor.evaluation
    focus = evaluation.figures.focus
    words = ActionWords.of(evaluation.figures, predictor.target)
    if predictor.cutoff:
        sentences = {"Rule": _threshold_rule(predictor.cutoff, evaluation.beta, words)}
    elif predictor.costs:
        sentences = {
            "Costs": _costs(predictor.costs, words),
            "Rule": _cost_rule(predictor.costs, focus, words),
            "Example": _example(predictor.costs, evaluation, words),
        }
    else:
        option = "--cost" if model_file else "costs="
        sentences = {
            "Costs": f"None were given ({option}), so every error counts the same (0-1 loss).",
            "Rule": _cost_rule(Costs(), focus, words),
        }
    purpose = "To decide new rows"
    if focus:
        which = "to flag" if focus.action == focus.label else f"that get “{focus.action}”"
        purpose = f"To list the new rows {which}"
    return Advice(sentences, purpose, _command(predictor, focus, model_file))


def _sentence(text: str) -> str:
    """Return the text with a capital and a full stop. Its other letters keep their case."""
    return f"{text[0].upper()}{text[1:]}."


def _costs(costs: Costs, words: ActionWords) -> str:
    """Say what each action costs for each class, or name the first costs of many."""
    choices, table = priced_choices(costs, words.classes)
    if len(words.classes) == 2 and len(choices) <= _MOST_NAMED:
        clauses = [_action_costs(*each, words) for each in zip(choices, zip(*table))]
        return _sentence("; ".join(clauses))
    clauses = [
        f"{words.of_action(action)} costs {amount_text(amount)} if a row has "
        f"{words.of_class(label)}"
        for (label, action), amount in list(costs.amounts.items())[:_MOST_NAMED]
    ]
    if len(costs.amounts) > _MOST_NAMED:
        clauses.append(f"the model holds {len(costs.amounts) - _MOST_NAMED:,} more")
    errors = ((label, action) for label in words.classes for action in choices if action != label)
    if any(error not in costs.amounts and error[1] != UNDECIDED for error in errors):
        clauses.append("any other error costs 1" if clauses else "any error costs 1")
    if costs.reject is not None:
        clauses.append(f"leaving a row undecided costs {amount_text(costs.reject)}")
    return _sentence("; ".join(clauses))


def _action_costs(action: Label, amounts: Sequence[Amount], words: ActionWords) -> str:
    """Return the clause on what one action costs for each of two classes."""
    name = words.of_action(action)
    if amounts[0] == amounts[1]:
        return f"{name} costs {amount_text(amounts[0])} for any row"
    parts = []
    for label, amount in zip(words.classes, amounts):
        if amount == 0:
            continue
        part = f"{amount_text(amount)} if a row has {words.of_class(label)}"
        if label != action and words.is_flag(action):
            part += " (a false positive)"
        elif label != action and words.is_no_flag(action):
            part += " (a false negative)"
        parts.append(part)
    return f"{name} costs {' and '.join(parts)}"


def _threshold_rule(cutoff: Cutoff, beta: float, words: ActionWords) -> str:
    """Say from which probability a row is flagged, and what that threshold was set for."""
    if cutoff.positive is None:
        return str(cutoff)
    rule = (
        f"Flag a row when its chance of {words.of_class(cutoff.positive)} is at least "
        f"{formatting.chance(cutoff.threshold)} (the threshold is {cutoff.threshold})."
    )
    if cutoff.promise:
        return f"{rule} That promises {cutoff.promise}."
    return f"{rule} That is the threshold with the best F{formatting.number(beta)}."


def _cost_rule(costs: Costs, focus: FocusFigures | None, words: ActionWords) -> str:
    """Say which rows get which action. With two classes, that follows from one probability."""
    if len(words.classes) != 2 or focus is None:
        return _many_classes_rule(costs)
    choices, table = priced_choices(costs, words.classes)
    position = words.classes.index(focus.label)
    if_positive = table[position]
    if_negative = table[1 - position]
    chance = f"chance of {words.of_class(focus.label)}"
    if not cost_columns(costs):
        ranges = cheapest_ranges(np.array(if_negative, float), np.array(if_positive, float))
        return _ranges_rule([(start, choices[choice]) for start, choice in ranges], chance, words)
    if len(choices) != 2:
        return _LEAST_COST
    act = choices.index(focus.action)
    other = 1 - act
    # Acting pays where p * gain > (1 - p) * loss, which is where p * (gain + loss) > loss.
    loss = _formula(added=[if_negative[act]], subtracted=[if_negative[other]])
    stake = _formula(
        added=[if_positive[other], if_negative[act]],
        subtracted=[if_positive[act], if_negative[other]],
    )
    return _sentence(
        f"{words.order(choices[act])} when the {chance} times {stake} is over {loss} "
        "(the Bayes decision)"
    )


def _many_classes_rule(costs: Costs) -> str:
    """Say how a row is decided where no one class's probability settles it."""
    if costs == Costs():
        return "Give each row its likeliest class (the Bayes decision)."
    is_only_rejection = costs == Costs(reject=costs.reject)
    if is_only_rejection and isinstance(costs.reject, float) and 0 < costs.reject < 1:
        threshold = formatting.chance(1 - costs.reject)
        return (
            "Give a row its likeliest class when the chance of that is at least "
            f"{threshold}, and otherwise leave it undecided (Chow's rule)."
        )
    return _LEAST_COST


def _ranges_rule(ranges: Sequence[tuple[float, Label]], chance: str, words: ActionWords) -> str:
    """Say which action is taken from each probability on, the highest first."""
    (_, lowest), *higher = ranges
    if not higher:
        return f"Under these costs, {words.of_action(lowest)} is cheapest whatever the {chance}."
    clauses: list[str] = []
    for start, action in reversed(higher):
        subject = "it" if clauses else f"the {chance}"
        clauses.append(f"{words.order(action)} when {subject} is over {formatting.chance(start)}")
    rule = ", or else ".join(clauses)
    if not words.is_no_flag(lowest):
        rule += f", and otherwise {words.order(lowest)}"
    return _sentence(f"{rule} (the Bayes decision)")


def _formula(added: Sequence[Amount], subtracted: Sequence[Amount]) -> str:
    """Return a sum of amounts with its like terms joined, in brackets if it has several."""
    coefficients: dict[Product, float] = {}
    for sign, amounts in (1, added), (-1, subtracted):
        for amount in amounts:
            for product, coefficient in products_of(amount).items():
                coefficients[product] = coefficients.get(product, 0.0) + sign * coefficient
    terms = []
    for product, coefficient in sorted(coefficients.items(), key=lambda term: not term[0]):
        if coefficient == 0:
            continue
        factors = [_column_text(name) for name in product]
        if abs(coefficient) != 1 or not product:
            factors.insert(0, amount_text(abs(coefficient)))
        terms.append(("- " if coefficient < 0 else "+ ") + "*".join(factors))
    text = " ".join(terms).removeprefix("+ ") or "0"
    return f"({text})" if len(terms) > 1 else text


def _column_text(name: str) -> str:
    """Return a column's name in a formula, in quotes if it could be taken for arithmetic."""
    return name if name.replace(" ", "_").isidentifier() else '"' + name.replace('"', '""') + '"'


def _example(costs: Costs, evaluation: Evaluation, words: ActionWords) -> str:
    """Work out the decision on a made-up row, which has the tested rows' typical values."""
    rows = _typical_rows(evaluation)
    posterior = _typical_posterior(evaluation, rows)
    shown = np.argsort(-posterior, kind="stable")[:2].tolist()
    n_shown_actions = 2
    focus = evaluation.figures.focus
    if len(words.classes) == 2 and focus:
        shown = [words.classes.index(focus.label)]
        n_shown_actions = _MOST_NAMED
    chances = [
        f"{formatting.percent(posterior[each])} for {words.of_class(words.classes[each])}"
        for each in shown
    ]
    facts = [f"a chance of {' and '.join(chances)}"]
    prices = evaluation.outcomes.prices
    if prices.products is not None:
        _, table = priced_choices(costs, words.classes)
        medians = np.median(prices.products[rows], axis=0)
        values = [formatting.round_to_digits(median, _EXAMPLE_DIGITS) for median in medians]
        prices = Prices(prices.choices, prices.factors, np.array([values]))
        facts += [
            f"{'*'.join(map(_column_text, product))} = {formatting.number(value)}"
            for product, value in zip(distinct_products(table), values, strict=True)
            if product
        ]
    risks = prices.risks(posterior[None])[0]
    cheapest, *others = np.argsort(risks, kind="stable")[:n_shown_actions].tolist()
    example = (
        f"For a row with {' and '.join(facts)}, {words.of_action(prices.choices[cheapest])} has "
        f"the least expected cost: {formatting.money(risks[cheapest])}"
    )
    rivals = [
        f"{formatting.money(risks[each])} for {words.of_action(prices.choices[each])}"
        for each in others
    ]
    return f"{example}, against {' and '.join(rivals)}." if rivals else f"{example}."


def _typical_rows(evaluation: Evaluation) -> Flags:
    """Return which of the tested rows the example is to be like, [rows]."""
    taken = evaluation.outcomes.taken
    if evaluation.focus:
        is_acted_on = taken == evaluation.focus.action
        if is_acted_on.sum() >= _FEWEST_TYPICAL:
            return np.asarray(is_acted_on)
    return np.ones(len(taken), bool)


def _typical_posterior(evaluation: Evaluation, rows: Flags) -> Floats:
    """Return the probabilities [classes] of the median row. Two are rounded, to be checked."""
    position = evaluation.classes.index(evaluation.focus.label) if evaluation.focus else 0
    posteriors = as_columns(evaluation.required_scores, position)[rows]
    if len(evaluation.classes) == 2:
        median = float(np.median(posteriors[:, position]))
        chance = round(median, 2 if 0.02 <= median <= 0.98 else 3)
        chance = min(max(chance, 0.001), 0.999)
        return np.where(np.arange(2) == position, chance, 1 - chance)
    by_confidence = np.argsort(posteriors.max(axis=1))
    return np.asarray(posteriors[by_confidence[len(by_confidence) // 2]])


def _command(predictor: Predictor, focus: FocusFigures | None, model_file: str | None) -> str:
    """Return the command, or else the Python call, that lists the new rows to act on."""
    history = predictor.history
    is_joined = history is not None and history.joined.reading is not None
    identifiers = [each.columns[0] for each in predictor.notices if each.code == "identifier"]
    options: dict[str, Label] = {}
    if identifiers and not history:  # The rows of a log are named by their entity anyway.
        options["keep"] = identifiers[0]
    if focus:
        options["only"] = focus.action
    if len(predictor.classes) > _MOST_PROBABILITY_COLUMNS:
        options["likeliest"] = _N_LIKELIEST
    options["explain"] = _N_REASONS
    if model_file is None:
        arguments = ["log" if history else "new_rows", *(["join=entities"] if is_joined else [])]
        arguments += [f"{name}={value!r}" for name, value in options.items()]
        return f"predictor.predict({', '.join(arguments)})"
    parts = ["minrisk", "predict", model_file, "LOG.csv" if history else "NEW.csv"]
    if is_joined:
        parts += ["--join", "ENTITIES.csv"]
    for name, value in options.items():
        parts += [f"--{name}", str(value)]
    return shlex.join([*parts, "-o", "list.csv"])
