"""`minrisk inspect`: what a model holds, or how a file is read."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from minrisk.base.errors import MinriskError
from minrisk.base.files.outputs import check_report
from minrisk.cli import options as shared
from minrisk.cli.options import flag, table_command
from minrisk.cli.printing import (
    heading,
    listener,
    notice,
    say,
    say_wrapped,
    show_json,
    show_sections,
    show_table,
)

if TYPE_CHECKING:
    from minrisk.data.reading.dialect import Dialect

_MOST_SHOWN = 100


@table_command
@click.argument("path", metavar="MODEL|FILE", type=shared.FILE)
@shared.kind_option
@flag("--report", "Also write a MODEL's effects to this HTML file.", shared.FILE)
@shared.force_option
@shared.json_option
def inspect(
    path: Path,
    kinds: dict[str, str],
    dialect: "Dialect",
    report: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Show what a MODEL holds, or how a FILE is read.

    \b
    Example:
      minrisk inspect loans.csv
      minrisk inspect loans.minrisk --report effects.html
    """
    from minrisk.predictor.inspect import describe_file, describe_model
    from minrisk.predictor.storage.model_file import is_model_file, load

    if path.suffix == ".minrisk" or is_model_file(path):
        if kinds or dialect.given():
            raise MinriskError("--kind and the reading flags are for a table. Leave them out.")
        check_report(report, path, force=force)
        result, show = {"file": str(path)} | describe_model(predictor := load(path)), _show_model
        if report:
            from minrisk.predictor.effects import model_report

            model_report(predictor, report, force=force)
            notice(f"Wrote the report to {report}.")
    elif report:
        raise MinriskError("--report shows a model, and this is a table. Train one on it first.")
    else:
        result, show = describe_file(path, dialect, listener().notify, kinds), _show_file
    show_json(result) if as_json else show(result)


def _show_file(result: dict[str, Any]) -> None:
    say(f"{result['file']}: {result['rows']:,} rows", bold=True)
    found = result["dialect"]
    usual = {"missing": ", ".join(found["missing"] or ["?, NA, null and the like"])}
    usual |= {"exact_text": "yes" if found["exact_text"] else "no: case and spaces do not count"}
    answers = {name: "yes" if on else "no" for name, on in found.items() if isinstance(on, bool)}
    taken = (found | answers | usual).items()
    rows = [[f"--{name.replace('_', '-')}", value] for name, value in taken if value is not None]
    show_table(["flag", "taken as"], rows, "<<")
    heading("Columns; --kind COLUMN KIND overrides a guess")
    show_profiles(result["columns"])


def show_profiles(columns: list[dict[str, Any]]) -> None:
    rows = [[c["name"], c["holds"], f"{c['missing']:,}", c["detail"]] for c in columns]
    _show_some(["column", "read as", "missing", "values"], rows, "<<><")


def _show_some(header: list[str], rows: list[list[str]], align: str) -> None:
    show_table(header, rows[:_MOST_SHOWN], align)
    if len(rows) > _MOST_SHOWN:
        say(f"  and {len(rows) - _MOST_SHOWN:,} more, which --json lists")


def _show_model(result: dict[str, Any]) -> None:
    from minrisk.data.reading.column_kinds import in_plain_words
    from minrisk.decisions.rule import cutoff_in_words
    from minrisk.output.report.model_text import card_in_words, card_sections

    target = f" of {result['target']}" if result["target"] else ""
    say(f"{result['file']}: {result['model']} model{target}, {result['rows']:,.0f} rows", bold=True)
    if result["refit_reason"]:
        say(f"A refit is due, as {result['refit_reason']}.")
    classes = zip(result["classes"], result["class_rows"], result["priors"])
    rows = [[label, f"{count:,.0f}", f"{prior:.3f}"] for label, count, prior in classes]
    _show_some(["class", "rows", "prior"], rows, "<>>")
    heading("Decision")
    if costs := result["costs"]:
        say("  The action with the least expected cost, under these costs:")
        actions, matrix = costs["actions"], zip(result["classes"], costs["matrix"])
        rows = [[true, *map(_amount, row)] for true, row in matrix]
        show_table(["true \\ decided", *actions], rows, "<" + ">" * len(actions))
        if costs["reject"] is not None:
            say(f"  A row is left undecided where that exceeds {_amount(costs['reject'])}.")
    elif cutoff := result["cutoff"]:
        say(f"  {cutoff_in_words(**cutoff)} Any other row gets the likeliest other class.")
    else:
        say("  The most probable class.")
    if monotone := result["monotone"]:
        positive = result["classes"][1] if result["positive"] is None else result["positive"]
        heading(f"As a column grows, the probability of {positive} only goes")
        show_table(["column", "direction"], monotone.items(), "<<")
    if card := result["card"]:
        heading("Scorecard")
        say_wrapped(card_in_words(card))
        show_sections(card_sections(card))
        return
    heading("Columns, by their evidence: how far each moves a row's log-odds, on average")
    weighed = [(c["name"], in_plain_words(c["kind"]), c["evidence"]) for c in result["columns"]]
    rows = [[name, kind, "" if x is None else f"{x:.2f}"] for name, kind, x in weighed]
    _show_some(["column", "read as", "evidence"], rows, "<<>")
    if lambdas := result["lambdas"]:
        heading("Yeo-Johnson transform")
        _show_some(["column", "lambda"], [[name, f"{x:.4g}"] for name, x in lambdas.items()], "<>")
    if edges := result["edges"]:
        heading("Tree: each column depends on the class and on the column that it is under")
        _show_some(["column", "strength (mutual information, nats)"], _tree_rows(edges), "<>")


def _amount(cost: float | str) -> str:
    return cost if isinstance(cost, str) else f"{cost:,.10g}"


def _tree_rows(edges: list[dict[str, Any]]) -> list[list[str]]:
    children: dict[object, list[dict[str, Any]]] = {}
    for edge in edges:
        children.setdefault(edge["parent"], []).append(edge)
    rows, waiting = [], [(0, edges[0]["parent"], "")]
    while waiting:
        depth, column, strength = waiting.pop()
        rows.append([f"{'| ' * (depth - 1)}{'+ ' * (depth > 0)}{column}", strength])
        for edge in reversed(children.get(column, [])):
            waiting.append((depth + 1, edge["child"], f"{edge['strength']:.4f}"))
    return rows
