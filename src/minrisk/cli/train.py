"""`minrisk train`: fit a model to a file, test it on unseen rows, and save it."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from minrisk.cli import options as shared
from minrisk.cli.costs import cost_options, given_costs, show_matrix
from minrisk.cli.inspect import show_readings
from minrisk.cli.output import figure, heading, notice, progress, say, show_json, show_table
from minrisk.errors import MinriskError, quote

if TYPE_CHECKING:
    from minrisk.decisions.costs import Costs
    from minrisk.models.plan import ModelName, Transform
    from minrisk.tables.labels import Labels
    from minrisk.tables.values import DecimalMark
    from minrisk.training.testing import HeldOut


@click.command()
@click.argument("file", type=shared.FILE)
@click.option("--target", required=True, metavar="COLUMN", help="The column of labels.")
@click.option(
    "-o",
    "--output",
    type=shared.FILE,
    help="The model file. By default, FILE's name with .minrisk, in the current folder.",
)
@click.option(
    "--model",
    "model_name",
    type=click.Choice(["auto", "naive", "tan", "lda", "qda"]),
    default="auto",
    show_default=True,
    help="auto is the accurate default. The others are the textbook models: naive Bayes, "
    "tree-augmented Bayes, and the linear and quadratic discriminants.",
)
@click.option(
    "--transform",
    type=click.Choice(["yeo-johnson"]),
    help="Make numbers more nearly normal first, for naive, lda and qda.",
)
@cost_options
@shared.prior_option
@shared.kind_option
@shared.decimal_option
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    help="Seeds the search and the test rows.",
)
@shared.json_option
def train(
    file: Path,
    target: str,
    output: Path | None,
    model_name: "ModelName",
    transform: "Transform",
    amounts: tuple[tuple[str, str, float], ...],
    costs_file: Path | None,
    reject_cost: float | None,
    priors: tuple[tuple[str, float], ...],
    kinds: tuple[tuple[str, str], ...],
    decimal: "DecimalMark | None",
    seed: int,
    as_json: bool,
) -> None:
    """Learn from a CSV or Parquet FILE, test on unseen rows, and save the model.

    \b
    Example: accepting a bad loan costs 5, and refusing a good one costs 1.
      minrisk train loans.csv --target outcome --cost bad good 5 --cost good bad 1
    """
    from minrisk.densities.families import FAMILIES
    from minrisk.models.explanation import with_column_evidence
    from minrisk.models.plan import Recipe
    from minrisk.storage.model_file import Saved, save
    from minrisk.tables.dataset import read_training_file
    from minrisk.training.fitting import Options, fit, require_two_classes
    from minrisk.training.leaks import leaking_columns
    from minrisk.training.testing import hold_out, tested_folds

    if transform and model_name not in ("naive", "lda", "qda"):
        raise MinriskError(
            f"--transform would change nothing, as --model {model_name} goes by the order of "
            "numbers. Leave it out, or choose --model naive, lda or qda."
        )
    output = output or Path(f"{file.stem}.minrisk")
    if output.suffix.lower() in (".csv", ".tsv", ".parquet", ".xlsx", ".xls"):
        raise MinriskError(f"-o names the model file, and {output} is a table. End it in .minrisk.")
    shared.check_output(output, file, costs_file)
    with progress("Reading"):
        dataset, labels = read_training_file(
            file, target, shared.once_each(kinds, "--kind"), FAMILIES, decimal, notice
        )
    require_two_classes(labels)
    if transform and "gaussian" not in dataset.kinds.values():
        notice("--transform has no effect, as no column is read as gaussian.")
    costs = given_costs(amounts, costs_file, reject_cost, labels.classes, decimal)
    options = Options(
        Recipe(model_name, transform, seed if model_name == "auto" else 0),
        dataset.kinds,
        shared.given_priors(priors, labels.classes),
    )
    with progress("Training", tested_folds(dataset.table.n_rows) + 1) as advance:
        model = with_column_evidence(fit(dataset.table, labels, options), dataset.table, 1000)
        advance()
        held_out = hold_out(dataset.table, labels, options, seed, advance)
    for column, right in leaking_columns(dataset.table, labels, model.plan.kinds):
        notice(
            f"Column {quote(model.plan.name_of(column))} alone gives the label away: it gets "
            f"{right:.1%} of rows right. If it is known only after the outcome, leave it out with "
            "--kind COLUMN ignore."
        )
    result = {
        "file": str(file),
        "target": target,
        "rows": dataset.table.n_rows,
        "model": model_name,
        "classes": labels.classes,
        "columns": [asdict(reading) for reading in dataset.readings],
        "test": _test_figures(held_out, labels, costs, options.priors),
        "output": str(output),
    }
    save(Saved(model, costs, target), output)
    (show_json if as_json else _show)(result)


def _test_figures(
    held_out: "HeldOut", labels: "Labels", costs: "Costs | None", priors: Any
) -> dict[str, Any]:
    from minrisk.decisions.costs import as_costs
    from minrisk.decisions.decide import decide
    from minrisk.evaluation.outcomes import count_outcomes

    truth = labels[held_out.rows]
    if priors:
        truth = truth.with_shares([priors[label] for label in labels.classes])
        notice("The test rows are weighted to the class mix that --prior gives.")
    decision = decide(held_out.probabilities, labels.classes, costs)
    outcomes = count_outcomes(truth, decision, as_costs(costs))
    action, cost = outcomes.best_constant()
    return {
        "method": "cross-validation" if held_out.cross_validated else "holdout",
        "rows": len(held_out.rows),
        "actions": outcomes.actions,
        "confusion": outcomes.counts.round(1).tolist(),
        "by_class": [
            {"class": label}
            | dict(zip(("precision", "recall", "f1"), outcomes.precision_recall_f1(label)))
            for label in labels.classes
        ],
        "cost": outcomes.cost,
        "best_constant": {"action": action, "cost": cost},
    }


def _show(result: dict[str, Any]) -> None:
    from minrisk.training.testing import FOLDS

    test = result["test"]
    say(f"{result['file']}: {result['rows']:,} rows, target {result['target']}", bold=True)
    show_readings(result["columns"])
    folds = test["method"] == "cross-validation"
    method = f"{FOLDS}-fold cross-validation" if folds else "held out"
    heading(f"On {test['rows']:,} rows that the model did not see ({method})")
    show_matrix(result["classes"], test["actions"], test["confusion"])
    if set(result["classes"]) & set(test["actions"]):
        say()
        rows = [
            [row["class"], *(figure(row[name]) for name in ("precision", "recall", "f1"))]
            for row in test["by_class"]
        ]
        show_table(["class", "precision", "recall", "F1"], rows, "<>>>")
    constant = test["best_constant"]
    heading(f"Cost a row: {figure(test['cost'])}")
    action, cost = constant["action"], figure(constant["cost"])
    say(f"The best constant decision, always {action}, costs {cost}.")
    if test["cost"] >= constant["cost"]:
        say("The model is no better than that. Check the ranges above, or try another --model.")
    say()
    say(f"Saved {result['output']}, fitted on all {result['rows']:,} rows.")
