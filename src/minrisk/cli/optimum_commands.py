"""`minrisk optimum` and `minrisk headroom`: how far classifiers are from the best possible one."""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import minrisk
from minrisk.base.errors import MinriskError, quote
from minrisk.base.files.writing import check_report
from minrisk.cli import options as shared
from minrisk.cli.options import (
    FILE,
    cost_options,
    costs_from,
    files_argument,
    flag,
    report_option,
    table_command,
)
from minrisk.cli.printing import (
    listener,
    notice,
    reporting,
    say,
    say_wrapped,
    show,
    show_json,
    show_sections,
)

if TYPE_CHECKING:
    from minrisk.data.reading.dialect import Dialect
    from minrisk.evaluation.optimum.leaderboard import Leaderboard

# The default sizes of the training samples, which the help of --n-train states.
_TRAINING_ROWS = 5000
_CURVE_ROWS = (100, 300, 1000)


@click.command()
@click.argument("name", metavar="PROBLEM")
@flag(
    "--classifier MODULE:CLASS",
    "Also rank this classifier, made without arguments.",
    name="classifiers",
    multiple=True,
)
@flag(
    "--n-train N",
    "Training rows. Repeat it for a learning curve.  "
    "[default: 5000; with a report also 100, 300 and 1000]",
    click.IntRange(2),
    name="sizes",
    multiple=True,
)
@flag("--n-test N", "Test rows.", click.IntRange(2), default=50_000)
@flag("--repeats N", "Training samples of each size.", click.IntRange(1), default=3)
@cost_options
@flag(
    "--write-sample FOLDER", "Only write train.csv and test.csv there, for another program.", FILE
)
@flag(
    "--predictions",
    "Also rank a copy of test.csv with the column prediction, and perhaps p_<class>.",
    FILE,
    multiple=True,
)
@shared.seed_option
@report_option
@shared.json_option
def optimum(
    name: str,
    classifiers: tuple[str, ...],
    sizes: tuple[int, ...],
    write_sample: Path | None,
    predictions: tuple[Path, ...],
    report: Path | None,
    force: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Rank classifiers by their gap to the best possible one on a PROBLEM.

    The models auto, naive, tan, lda and qda are trained on samples of a problem whose class
    densities are known. PROBLEM is a .toml file, or one of flowers, xor, twonorm, ringnorm,
    ringnorm-delve, threenorm, waveform, led7, fukunaga-i-i, fukunaga-i-4i and fukunaga-i-lambda.

    \b
    Example:
      minrisk optimum flowers --classifier sklearn.svm:SVC --report flowers.html
    """
    from minrisk.evaluation.optimum.leaderboard import Experiment, rank_classifiers
    from minrisk.evaluation.optimum.named_problems import NAMED
    from minrisk.output.export.problem_samples import write_samples

    is_file = name not in NAMED and (name.lower().endswith(".toml") or Path(name).is_file())
    problem = minrisk.Problem.from_toml(name) if is_file else minrisk.Problem.named(name)
    given = costs_from(flags)
    terminal = listener()
    check_report(report, Path(name), given.path, *predictions, force=force)
    costs = given.read(None, terminal.notify).for_classes(problem.classes)
    usual_sizes = (*_CURVE_ROWS, _TRAINING_ROWS) if report else (_TRAINING_ROWS,)
    experiment = Experiment(
        name=name,
        problem=problem,
        costs=costs,
        training_sizes=sizes or usual_sizes,
        n_test=flags["n_test"],
        repeats=flags["repeats"],
        seed=flags["seed"],
    )
    if write_sample:
        if classifiers or predictions or report or costs or len(sizes) > 1:
            raise MinriskError(
                "--write-sample only writes one sample. Rank classifiers in a second call."
            )
        write_samples(experiment, write_sample, force=force)
        notice(f"Wrote train.csv and test.csv to {write_sample}.")
        show({"output": str(write_sample)}, as_json)
        return
    factories = _our_models() | {each: _find_classifier(each) for each in classifiers}
    # What another library prints must not mix with the results.
    with redirect_stdout(sys.stderr), terminal.progress("Fitting", len(factories)) as advance:
        leaderboard = rank_classifiers(
            experiment, factories, predictions, terminal.notify, advance, report=report, force=force
        )
    if report:
        notice(f"Wrote the report to {report}.")
    if as_json:
        show_json(leaderboard.to_dict())
    else:
        _show(leaderboard)


def _show(leaderboard: "Leaderboard") -> None:
    """Print the sentences on the optimum, and the table of the classifiers."""
    from minrisk.output.report.leaderboard_page import leaderboard_section, leaderboard_sentences

    first, *others = leaderboard_sentences(leaderboard)
    say(first, bold=True)
    say_wrapped(*others)
    show_sections([leaderboard_section(leaderboard)])


def _our_models() -> dict[str, Any]:
    """Return the call that makes each of minrisk's own classifiers."""
    return {
        "auto": minrisk.BayesClassifier,
        "naive": minrisk.NaiveBayes,
        "tan": minrisk.TreeAugmentedBayes,
        "lda": lambda: minrisk.GaussianBayes("shared"),
        "qda": minrisk.GaussianBayes,
    }


def _find_classifier(name: str) -> Any:
    """Return what `module:Class` names. The current folder is searched last."""
    module, _, attribute = name.partition(":")
    sys.path.append(str(Path.cwd()))
    try:
        return getattr(import_module(module), attribute)
    except Exception as error:
        raise MinriskError(
            f"Cannot load the classifier {quote(name)} ({error}). Give module:Class, such as "
            "sklearn.linear_model:LogisticRegression."
        ) from None
    finally:
        sys.path.pop()


@table_command
@files_argument
@flag("--target COLUMN", "The column of labels.", required=True)
@flag("--confidence", "The confidence level of the upper bound.", float, default=0.95)
@shared.kind_option
@shared.seed_option
@shared.json_option
def headroom(
    files: tuple[Path, ...], target: str, dialect: "Dialect", as_json: bool, **flags: Any
) -> None:
    """Estimate the least error that any classifier could have on FILE's columns.

    \b
    Example:
      minrisk headroom loans.csv --target outcome
    """
    with reporting():
        found = minrisk.estimate_bayes_error(files, target, **flags, **asdict(dialect))
    if as_json:
        show_json(asdict(found))
    else:
        say_wrapped(str(found))
