"""`minrisk inspect`: what a model holds, or how a file is read."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from minrisk.cli import options as shared
from minrisk.cli.costs import describe_costs, show_matrix
from minrisk.cli.output import heading, notice, say, show_json, show_table
from minrisk.cli.reading import table_command
from minrisk.errors import MinriskError

if TYPE_CHECKING:
    from minrisk.tables.files.dialect import Dialect

_MOST_SHOWN = 100


@table_command
@click.argument("path", metavar="MODEL|FILE", type=shared.FILE)
@shared.kind_option
@shared.json_option
def inspect(
    path: Path, kinds: tuple[tuple[str, str], ...], dialect: "Dialect", as_json: bool
) -> None:
    """Show what a MODEL holds, or how a FILE is read.

    \b
    Example:
      minrisk inspect loans.csv
      minrisk inspect loans.minrisk
    """
    from minrisk.storage.archive import is_archive

    if path.suffix == ".minrisk" or (path.is_file() and is_archive(path)):
        if kinds or dialect.given():
            raise MinriskError("--kind and the reading flags are for a table. Leave them out.")
        (show_json if as_json else _show_model)(_describe_model(path))
    else:
        given = shared.once_each(kinds, "--kind")
        (show_json if as_json else _show_file)(_describe_file(path, given, dialect))


def _describe_file(path: Path, kinds: dict[str, str], dialect: "Dialect") -> dict[str, Any]:
    from minrisk.densities.families import FAMILIES
    from minrisk.tables.cells import open_cells
    from minrisk.tables.dataset import given_kinds, guess_columns, text_columns
    from minrisk.tables.files.dialect import SEPARATORS, Expected
    from minrisk.tables.survey import is_large

    cells = open_cells([path], dialect, notice, Expected(kinds))
    given = given_kinds(cells, kinds)
    if is_large(cells):
        notice(f"The file has about {cells.rows:,} rows. This describes its start, middle and end.")
        places = dict.fromkeys([0, len(cells.parts) // 2, len(cells.parts) - 1])
        cells = replace(cells, parts=[cells.parts[at] for at in places])
    frame = cells.whole(text_columns(given))
    columns = [
        asdict(each) for each in guess_columns(frame, given, FAMILIES, cells.reader).readings
    ]
    found, names = cells.reader.dialect, {sign: name for name, sign in SEPARATORS.items()}
    guesses = asdict(found) | {
        "separator": names.get(found.separator or "", found.separator),
        "quote": "none" if found.quote == "" else found.quote,
        "date_order": found.date_order or ", ".join(sorted(cells.reader.date_orders)) or None,
    }
    return {"file": cells.name, "rows": frame.height, "dialect": guesses, "columns": columns}


def _show_file(result: dict[str, Any]) -> None:
    say(f"{result['file']}: {result['rows']:,} rows", bold=True)
    found = result["dialect"]
    usual = {"missing": ", ".join(found["missing"] or ["?, NA, null and the like"])}
    usual |= {"exact_text": "yes" if found["exact_text"] else "no: case and spaces do not count"}
    rows = [
        [
            f"--{name.replace('_', '-')}",
            {True: "yes", False: "no"}[value] if isinstance(value, bool) else str(value),
        ]
        for name, value in (found | usual).items()
        if value is not None
    ]
    show_table(["flag", "taken as"], rows, "<<")
    heading("Columns; --kind COLUMN KIND overrides a guess")
    show_readings(result["columns"])


def show_readings(columns: list[dict[str, Any]]) -> None:
    rows = [[c["name"], c["kind"], f"{c['missing']:,}", c["detail"]] for c in columns]
    _show_some(["column", "read as", "missing", "values"], rows, "<<><")


def _show_some(header: list[str], rows: list[list[str]], align: str) -> None:
    show_table(header, rows[:_MOST_SHOWN], align)
    if len(rows) > _MOST_SHOWN:
        say(f"  and {len(rows) - _MOST_SHOWN:,} more, which --json lists")


def _describe_model(path: Path) -> dict[str, Any]:
    from minrisk.densities.numeric import Numeric
    from minrisk.models.tree import tree_edges
    from minrisk.storage.model_file import load

    saved = load(path)
    model, plan = saved.model, saved.model.plan
    evidence = dict(zip(plan.used_columns, model.origin.evidence or ()))
    columns: list[dict[str, Any]] = [
        {"name": plan.name_of(j), "kind": kind, "evidence": evidence.get(j)}
        for j, kind in enumerate(plan.kinds)
    ]
    lambdas = {
        plan.name_of(column): power.exponent
        for factor in plan.factors
        if isinstance(factor, Numeric)
        for column, power in zip(factor.columns, factor.powers or ())
    }
    return {
        "file": str(path),
        "model": plan.recipe.model,
        "target": saved.target,
        "rows": float(model.summary.totals.sum()),
        "classes": model.classes,
        "class_rows": model.summary.totals.tolist(),
        "priors": model.prior.tolist(),
        "cutoff": saved.cutoff,
        "costs": saved.costs and describe_costs(saved.costs, model.classes),
        "columns": sorted(columns, key=lambda c: 1 if c["evidence"] is None else -c["evidence"]),
        "refit_reason": model.refit_reason,
        "lambdas": lambdas,
        "edges": [dict(zip(("parent", "child", "strength"), edge)) for edge in tree_edges(model)],
    }


def _show_model(result: dict[str, Any]) -> None:
    from minrisk.evaluation.rounding import exact_text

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
        show_matrix(result["classes"], costs["actions"], costs["matrix"])
        if costs["reject"] is not None:
            say(f"  A row is left undecided where that exceeds {costs['reject']:g}.")
    elif cutoff := result["cutoff"]:
        say(
            f"  {cutoff.positive} from a probability of {exact_text(cutoff.threshold)}; else the "
            "likeliest other."
        )
        if cutoff.promise:
            say(f"  That promises {cutoff.promise}.")
    else:
        say("  The most probable class.")
    heading("Columns, by their evidence: how far each moves a row's log-odds, on average")
    rows = [
        [c["name"], c["kind"], "" if c["evidence"] is None else f"{c['evidence']:.2f}"]
        for c in result["columns"]
    ]
    _show_some(["column", "kind", "evidence"], rows, "<<>")
    if lambdas := result["lambdas"]:
        heading("Yeo-Johnson transform")
        _show_some(["column", "lambda"], [[name, f"{x:.4g}"] for name, x in lambdas.items()], "<>")
    if edges := result["edges"]:
        heading("Tree: each column depends on the class and on the column that it is under")
        _show_some(["column", "strength (mutual information, nats)"], _tree_rows(edges), "<>")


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
