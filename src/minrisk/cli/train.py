"""`minrisk train`: fit a model to a file, test it on unseen rows, and save it."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from minrisk.cli import options as shared
from minrisk.cli.costs import cost_options, given_costs
from minrisk.cli.goals import at_most_one, goal_options, report_option
from minrisk.cli.inspect import show_readings
from minrisk.cli.output import heading, notice, say, show_json
from minrisk.cli.reading import files_argument, table_command
from minrisk.cli.running import scheduler_option
from minrisk.errors import MinriskError, quote

if TYPE_CHECKING:
    from minrisk.kernels.helper import Helper
    from minrisk.models.plan import ModelName, Transform
    from minrisk.tables.files.dialect import Dialect
    from minrisk.training.job import Trained

_MOST_SHARED_BYTES = 10_000_000


@table_command
@files_argument
@click.option(
    "--target",
    required=True,
    metavar="COLUMN",
    help="The column of labels, by name or by number from 1.",
)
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
@goal_options
@shared.prior_option
@shared.kind_option
@shared.seed_option
@scheduler_option
@report_option
@shared.json_option
def train(
    files: tuple[Path, ...],
    target: str,
    output: Path | None,
    model_name: "ModelName",
    transform: "Transform",
    amounts: tuple[tuple[str, str, float], ...],
    costs_file: Path | None,
    reject_cost: float | None,
    positive: str | None,
    min_precision: float | None,
    min_recall: float | None,
    beta: float | None,
    confidence: float,
    priors: tuple[tuple[str, float], ...],
    kinds: tuple[tuple[str, str], ...],
    dialect: "Dialect",
    seed: int,
    scheduler: str | None,
    report: Path | None,
    as_json: bool,
) -> None:
    """Learn from the table in FILE, test on unseen rows, and save the model.

    Several files, a folder or a pattern are one table. A large one is read part by part.

    \b
    Example: accepting a bad loan costs 5, and refusing a good one costs 1.
      minrisk train loans.csv --target outcome --cost bad good 5 --cost good bad 1
    """
    helper = None if min_precision or min_recall or scheduler else _start_helper(files)
    from minrisk.cli.training_rows import training_rows
    from minrisk.evaluation.inputs import find_positive
    from minrisk.kernels.threads import single_threaded_blas
    from minrisk.models.plan import Recipe
    from minrisk.models.weighted.planning import fallback_warning
    from minrisk.report.figures import figures_of
    from minrisk.storage.model_file import Saved, save
    from minrisk.tables.dataset import open_for_training
    from minrisk.tables.reading import Reading
    from minrisk.tables.targets import typed_label
    from minrisk.training.fitting import Options, require_two_classes
    from minrisk.training.job import Goal, set_rule_and_judge
    from minrisk.training.leaks import leaking_columns

    click.get_current_context().with_resource(single_threaded_blas())
    if transform and model_name not in ("naive", "lda", "qda"):
        raise MinriskError(
            f"--transform would change nothing, as --model {model_name} goes by the order of "
            "numbers. Leave it out, or choose --model naive, lda or qda."
        )
    output, inputs = output or _model_path(files[0]), shared.input_files(files)
    shared.check_model_output(output, costs_file, *inputs)
    shared.check_output(report, costs_file, *inputs)
    if report and report.resolve() == output.resolve():
        raise MinriskError("The report and the model have the same path. Give each its own.")
    flag = at_most_one(min_precision=min_precision, min_recall=min_recall, beta=beta)
    at_most_one(**{(flag or "")[2:]: flag}, cost=amounts or costs_file or reject_cost)
    if priors and (min_precision or min_recall):
        raise MinriskError("A promise holds for the file's own class mix. Leave --prior out.")
    given = shared.once_each(kinds, "--kind")
    cells, target, given = open_for_training(files, dialect, target, given, notice)
    goal = Goal(beta, min_precision, min_recall) if flag else None
    with training_rows(cells, target, given, scheduler, helper) as rows:
        classes, found = rows.classes, {each.name: each.kind for each in rows.readings}
        require_two_classes(classes)
        if transform and "gaussian" not in found.values():
            notice("--transform has no effect, as no column is read as gaussian.")
        costs = given_costs(amounts, costs_file, reject_cost, classes, dialect.decimal)
        recipe = Recipe(model_name, transform, seed if model_name == "auto" else 0)
        options = Options(recipe, found, shared.given_priors(priors, classes))
        options.settings(classes)  # refuses bad priors before the long work
        label = None if positive is None else typed_label(positive, classes)
        label = find_positive(classes, label, needed_for=flag or "")
        if priors:
            notice("The test rows are weighted to the class mix that --prior gives.")
        tested = rows.fit(options, seed, bool(goal and goal.is_promise))
    trained = set_rule_and_judge(
        tested, costs=costs, goal=goal, positive=label, confidence=confidence, seed=seed
    )
    model = trained.model
    if message := fallback_warning(model.plan):
        notice(message)
    for column, right in leaking_columns(tested.table, tested.labels, model.plan.kinds):
        name = quote(model.plan.name_of(column))
        notice(
            f"Column {name} alone gives the label away: it gets "
            f"{right:.1%} of rows right. If it is known only after the outcome, leave it out with "
            f"--kind {name} ignore."
        )
    result = {
        "file": cells.name,
        "target": target,
        "rows": rows.count,
        "model": model_name,
        "classes": classes,
        "columns": [asdict(reading) for reading in rows.readings],
        "test": {"method": "cross-validation" if trained.cross_validated else "holdout"}
        | figures_of(trained.evaluation, beta or 1.0),
        "cutoff": trained.cutoff,
        "fitted_rows": int(model.summary.totals.sum()),
        "output": str(output),
    }
    if report:
        _write_report(report, trained, result)
    save(Saved(model, costs, target, trained.cutoff, Reading.of(cells)), output)
    (show_json if as_json else _show)(result)


def _start_helper(files: tuple[Path, ...]) -> "Helper | None":
    """It imports while we do, and then takes half of the fits. It gets a copy of the table."""
    from minrisk.kernels.helper import helper_process

    if not all(map(os.path.isfile, files)) or sum(map(os.path.getsize, files)) > _MOST_SHARED_BYTES:
        return None
    return click.get_current_context().with_resource(helper_process("minrisk.training.testing"))


def _model_path(file: Path) -> Path:
    stem = Path(file.name.removesuffix(".gz")).stem
    is_plain = stem.strip("-.") and not any(sign in stem for sign in "*?")
    return Path(f"{stem if is_plain else 'model'}.minrisk")


def _tested_on(test: dict[str, Any]) -> str:
    from minrisk.training.testing import FOLDS

    method = (
        f"{FOLDS}-fold cross-validation" if test["method"] == "cross-validation" else "held out"
    )
    return f"On {test['rows']:,.0f} rows that the model did not see ({method})"


def _rule_in_words(result: dict[str, Any]) -> list[str]:
    from minrisk.evaluation.rounding import exact_text

    if not (cutoff := result["cutoff"]):
        return []
    chosen = (
        f"the best F{result['test']['beta']:g} on the test rows, which flatters their figures "
        "a little"
    )
    return [
        f"{cutoff.positive} is flagged from a probability of {exact_text(cutoff.threshold)}.",
        f"That promises {cutoff.promise}." if cutoff.promise else f"That gave {chosen}.",
    ]


def _write_report(path: Path, trained: "Trained", result: dict[str, Any]) -> None:
    from minrisk.report.page import render_report

    plan = trained.model.plan
    evidence = zip(map(plan.name_of, plan.used_columns), trained.model.origin.evidence or ())
    render_report(
        trained.evaluation,
        f"Predicting {result['target']} in {Path(result['file']).name}",
        path=path,
        subtitle=f"{_tested_on(result['test'])}.",
        notes=[" ".join(_rule_in_words(result))] * bool(result["cutoff"]),
        beta=result["test"]["beta"],
        evidence=sorted(evidence, key=lambda column: -column[1]),
    )
    notice(f"Wrote the report to {path}.")


def _show(result: dict[str, Any]) -> None:
    from minrisk.evaluation.estimate import figure
    from minrisk.report.text import bounds, evaluation_lines, value

    test = result["test"]
    say(f"{result['file']}: {result['rows']:,} rows, target {result['target']}", bold=True)
    show_readings(result["columns"])
    heading(_tested_on(test))
    for line in evaluation_lines(test | {"has_costs": False}):
        say(line)
    if result["cutoff"]:
        heading(" ".join(_rule_in_words(result)))
    else:
        constant = test["best_constant"]
        heading(f"Cost a row: {value(test['cost'])} ({bounds(test['cost'])})")
        say(
            f"The best constant decision, always {constant['action']}, costs "
            f"{figure(constant['cost'])}."
        )
        if test["cost"]["value"] >= constant["cost"]:
            say("The model is no better than that. Check the ranges above, or try another --model.")
    say()
    if result["fitted_rows"] == result["rows"]:
        say(f"Saved {result['output']}, fitted on all {result['rows']:,} rows.")
    else:
        say(f"Saved {result['output']}, fitted on the other {result['fitted_rows']:,} rows.")
