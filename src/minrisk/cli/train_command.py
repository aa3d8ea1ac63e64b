"""`minrisk train`: fit a model to a file, test it on unseen rows, and save it."""

import sys
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import minrisk
from minrisk.base.errors import MinriskError
from minrisk.base.files.writing import check_model_output, check_report
from minrisk.base.notice_templates import CAVEAT_CODES
from minrisk.base.notices import notice_sentence
from minrisk.cli import options as shared
from minrisk.cli.inspect_command import show_profiles
from minrisk.cli.options import (
    FILE,
    by_option,
    cost_options,
    costs_from,
    files_argument,
    flag,
    goal_options,
    report_option,
    table_command,
)
from minrisk.cli.printing import (
    heading,
    notice,
    reporting,
    say,
    say_wrapped,
    show_json,
    show_sections,
    show_table,
)

if TYPE_CHECKING:
    from minrisk.data.reading.dialect import Dialect
    from minrisk.predictor.training.result import TrainingResult


@table_command
@files_argument
@flag("--target COLUMN", "The column of labels, by name or by number from 1.")
@shared.history_options
@flag(
    "-o --output",
    "The model file. By default, FILE's name with .minrisk, in the current folder.",
    FILE,
)
@flag(
    "--model",
    "auto is the accurate default, and scorecard a table of points. The others are the textbook "
    "models: naive Bayes, tree-augmented Bayes, and the linear and quadratic discriminants.",
    ["auto", "naive", "tan", "lda", "qda", "scorecard"],
    default="auto",
)
@flag(
    "--monotone COLUMN up|down",
    "As this number grows, the positive class's probability never moves the other way.",
    (str, str),
    multiple=True,
    callback=shared.as_mapping,
)
@flag(
    "--scale POINTS ODDS DOUBLE",
    "A scorecard gives POINTS at ODDS to 1, and DOUBLE more to double them.  [default: 600 50 20]",
    float,
    nargs=3,
)
@flag(
    "--transform", "Make numbers more nearly normal first, for naive, lda and qda.", ["yeo-johnson"]
)
@flag(
    "--alpha A",
    "Add A to each count of a level or a word, for naive and tan. 0 gives a textbook's plain "
    "shares.  [default: 1]",
    float,
)
@flag(
    "--meaning",
    "Also weigh what each text means. A pretrained encoder of 23 MB is downloaded once.",
    is_flag=True,
)
@flag("--encoder NAME", "As --meaning, with this Hugging Face model, or the one in this folder.")
@flag(
    "--group COLUMN",
    "The column that says which rows belong together, such as a customer ID. The model is then "
    "tested on groups that it has not seen.",
)
@flag(
    "--time COLUMN",
    "The column of each row's date. The model is then tested on the latest third of the rows.",
)
@flag(
    "--horizon DURATION",
    "How long a label takes to be known, such as 90d or 6mo. A test by time leaves that gap. For "
    "an event log, how far to look ahead.",
)
@flag("--independent", "Test on shuffled rows, whatever the data suggests.", is_flag=True)
@flag("--test FILE", "Test on this table, and save the model that was tested.", FILE)
@flag("--weight COLUMN", "Survey weights: how many cases each row stands for.")
@by_option
@cost_options
@goal_options
@shared.prior_option
@shared.kind_option
@shared.seed_option
@shared.scheduler_option
@flag(
    "--details",
    "Also print every column, class and figure, the money saved, the gains and the periods.",
    is_flag=True,
)
@report_option
@shared.json_option
def train(
    files: tuple[Path, ...],
    target: str | None,
    output: Path | None,
    dialect: "Dialect",
    report: Path | None,
    force: bool,
    as_json: bool,
    details: bool,
    **flags: Any,
) -> None:
    """Learn from the table in FILE, test on unseen rows, and save the model.

    The test keeps related rows together, such as those of one customer. If the rows change over
    time, it uses the latest ones. The first lines of the output say how the model was tested.

    Several files, a folder or a pattern are read as one table. A large table is read in parts.

    \b
    Example: accepting a bad loan costs 5, and refusing a good one costs 1.
      minrisk train loans.csv --target outcome --cost bad good 5 --cost good bad 1

    \b
    Example: who in a log of orders will order again within 90 days?
      minrisk train orders.csv --who customer_id --when date --horizon 90d
    """
    history = shared.history_from(flags)
    if (target is None) == (history is None) or (flags["join"] and not history):
        raise MinriskError(
            "Give --target for a table. For an event log, give --who, --when and --horizon in its "
            "place, and any --join."
        )
    costs = costs_from(flags)
    if (encoder := flags.pop("encoder")) is not None:
        flags["meaning"] = encoder
    is_default_name = output is None
    output = output or _default_model_path(files[0])
    tables = [*files, *filter(None, [flags["test"], flags["join"]])]
    _check_outputs(output, report, [costs.path, *shared.input_files(tables)], force=force)
    if is_default_name and not force:
        _check_retraining(output, target, history)
    # The summary repeats the caveats, so a terminal that shows both streams gets them only there.
    is_one_screen = not as_json and sys.stdout.isatty() and sys.stderr.isatty()
    with reporting(silenced=CAVEAT_CODES if is_one_screen else ()):
        predictor = minrisk.train(
            files, target, history=history, costs=costs, **flags, **asdict(dialect)
        )
        if is_default_name and not force:
            # The target's name is now certain, and an update may have come meanwhile.
            _check_retraining(output, str(predictor.target), history)
        if report:
            # A report is passed on, so it names none of the user's folders.
            predictor.to_html(report, model_file=output.name, force=force)
            notice(f"Wrote the report to {report}.")
        predictor.save(output, force=force)
    if as_json:
        assert predictor.training is not None
        show_json(predictor.training.to_dict(predictor) | {"output": str(output)})
    else:
        _show(predictor, output, details=details)


def _check_outputs(
    model: Path, report: Path | None, inputs: list[Path | None], *, force: bool
) -> None:
    """Refuse a path that could not be written, before the long work of training."""
    check_model_output(model, *inputs, force=force)
    check_report(report, *inputs, force=force)
    if report and report.resolve() == model.resolve():
        raise MinriskError("The report and the model have the same path. Give each its own.")


def _check_retraining(output: Path, target: str | None, history: "minrisk.History | None") -> None:
    """Refuse to replace, under a name that nobody chose, a model that training cannot bring back.

    `target` is a column's name as the user wrote it, or its number. A log has a `history`.
    """
    from minrisk.data.reading.cells import find_name
    from minrisk.predictor.storage.archive import is_model_file

    if not is_model_file(output):
        return
    remedy = "Give -o another name, or give --force to replace it."
    try:
        old = minrisk.Predictor.load(output)
    except MinriskError:
        raise MinriskError(f"{output} is a model that cannot be read. {remedy}") from None
    if history or old.history:
        is_same = bool(history and old.history and history.asks_the_same_as(old.history))
    else:
        with suppress(MinriskError):
            target = find_name(
                old.reading.columns if old.reading else (), str(target), "to predict"
            )
        is_same = target == old.target
    if not is_same:
        raise MinriskError(f"{output} is a model of another target. {remedy}")
    if old.ledger.is_updated:
        raise MinriskError(f"{output} has been updated with rows that would be lost. {remedy}")


def _default_model_path(file: Path) -> Path:
    """Return the table's name with .minrisk, or model.minrisk for a pattern or standard input."""
    stem = Path(file.name.removesuffix(".gz")).stem
    is_plain = stem.strip("-.") and not any(sign in stem for sign in "*?")
    return Path(f"{stem if is_plain else 'model'}.minrisk")


def _show(predictor: "minrisk.Predictor", output: Path, *, details: bool) -> None:
    """Print what the test found, what to do, the columns, the figures, and where the model went."""
    from minrisk.output.report.advice import advice_for
    from minrisk.output.report.model_text import meaning_sentences
    from minrisk.output.report.plain_words import verdict
    from minrisk.output.report.segment_tables import segment_warnings

    trained = predictor.training
    assert trained is not None
    test = trained.evaluation.figures
    target = predictor.target
    made_into = "made into a table of " if predictor.history else ""
    say(f"{trained.source}: {made_into}{trained.rows:,} rows, target {target}", bold=True)
    caveats = [notice_sentence(each).worded(flags=True) for each in trained.scope.caveats]
    caveats += islice(segment_warnings(test, target, most_clauses=2), 1)
    say_wrapped(*trained.headline, *verdict(test, target))
    say_wrapped(*meaning_sentences(predictor))
    say_wrapped(*(f"Beware: {caveat}" for caveat in caveats))

    advice = advice_for(predictor, str(output))
    heading("What to do")
    say_wrapped(*(f"{name}: {text}" for name, text in advice.sentences.items()), indent="  ")
    say(f"  {advice.purpose}:", f"    {advice.command}")

    if details:
        _show_details(trained, target)
    else:
        _show_main_figures(trained, target)
    fitted = trained.fitted_rows
    rows = trained.rows
    which = f"all {rows:,}" if fitted == rows else f"{fitted:,} of the {rows:,}"
    more = "" if details else " --details prints more."
    say("", f"Saved {output}, fitted on {which} rows.{more}")
    if fitted < rows and predictor.cutoff and predictor.cutoff.promise:
        say("The other rows were held back to test the promise, which refitting would void.")


def _show_main_figures(trained: "TrainingResult", target: str | None) -> None:
    """Print the columns in a few sentences, the confusion matrix and a few figures."""
    from minrisk.output.report.model_text import columns_in_words
    from minrisk.output.report.segment_tables import brief_segments
    from minrisk.output.report.text_tables import brief_evaluation_lines

    test = trained.evaluation.figures
    is_log = trained.scope.design.backtest is not None
    say("")
    say_wrapped(f"Columns: {columns_in_words(trained.profiles, trained.rows, is_log=is_log)}")
    heading(trained.tested_on)
    say(*brief_evaluation_lines(test, target))
    if segments := brief_segments(test):
        show_sections([segments])


def _show_details(trained: "TrainingResult", target: str | None) -> None:
    """Print every column, and all the tables of the test."""
    from minrisk.output.report.business_tables import business_sections
    from minrisk.output.report.details_text import details_sections
    from minrisk.output.report.text_tables import evaluation_lines, period_table

    test = trained.evaluation.figures
    heading("Columns")
    show_profiles(trained.profiles)
    heading(trained.tested_on)
    say(*evaluation_lines(test, target))
    show_sections(details_sections(trained.evaluation))
    show_sections(business_sections(test, target).values())
    if trained.periods:
        heading("Period by period")
        header, *rows = period_table(trained.period_figures)
        show_table(header, rows, "<>" + "<" * len(header))
