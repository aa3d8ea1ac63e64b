"""Run an export in the real engine. The benchmarks use these too."""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import pytest

POSTGRESQL = pytest.param("postgresql", marks=pytest.mark.external)
DATABASES = ["duckdb", "sqlite", POSTGRESQL]


def needs_libreoffice(test):
    is_absent = not shutil.which("soffice")
    return pytest.mark.external(pytest.mark.skipif(is_absent, reason="needs LibreOffice")(test))


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def in_duckdb(statement, rows):
    import duckdb

    connection = duckdb.connect()
    connection.register("given", rows.to_arrow())
    connection.execute("CREATE TABLE cases AS SELECT * FROM given")
    return connection.execute(statement).fetchall()


def in_sqlite(statement, rows):
    rows = rows.with_columns(pl.selectors.temporal().cast(str))
    connection = sqlite3.connect(":memory:")
    connection.execute(f"CREATE TABLE cases ({', '.join(map(quoted, rows.columns))})")
    connection.executemany(f"INSERT INTO cases VALUES ({', '.join('?' * rows.width)})", rows.rows())
    connection.execute(f"CREATE VIEW decided AS {statement}")
    found = connection.execute("SELECT * FROM decided").fetchall()
    connection.close()
    return found


def in_postgresql(connection, statement, rows):
    names = {
        pl.Float64: "float8",
        pl.Int64: "bigint",
        pl.Boolean: "bool",
        pl.Date: "date",
        pl.Datetime: "timestamp",
    }
    columns = (f"{quoted(c.name)} {names.get(c.dtype.base_type(), 'text')}" for c in rows)
    with connection.transaction(force_rollback=True), connection.cursor() as cursor:
        cursor.execute(f"CREATE TABLE cases ({', '.join(columns)})")
        with cursor.copy("COPY cases FROM STDIN") as copy:
            for row in rows.rows():
                copy.write_row(row)
        return cursor.execute(statement).fetchall()


def in_onnx(model, rows):
    import onnx
    import onnxruntime

    onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(model.SerializeToString())

    def cells(name, kind):
        column = rows[name]
        if kind == "tensor(string)":
            return column.cast(str).fill_null("").to_numpy().astype(object)
        if column.dtype.is_temporal():
            column = column.cast(pl.Datetime("us")).to_physical() / 86_400e6
        return column.cast(float).to_numpy()

    given = {each.name: cells(each.name, each.type)[:, None] for each in session.get_inputs()}
    prediction, p = session.run(["prediction", "probabilities"], given)
    return [(label or None, *row) for label, row in zip(prediction, p.tolist())]


def in_workbook(predictor, rows, folder):
    """Paste the rows, which are dicts, and return the sheet's columns as LibreOffice computes them.

    A pair is a value with its number format.
    """
    import openpyxl

    predictor.export(folder / "card.xlsx")
    book = openpyxl.load_workbook(folder / "card.xlsx")
    sheet = book["Score"]
    names = [cell.value for cell in sheet[1]]
    sheet.delete_rows(len(rows) + 10, sheet.max_row)
    for number, row in enumerate(rows, 2):
        for name in predictor.needed:
            cell = sheet.cell(number, names.index(name) + 1)
            if isinstance(row[name], tuple):
                cell.value, cell.number_format = row[name]
            else:
                cell.value = row[name]
            cell.data_type = "s" if isinstance(row[name], str) else cell.data_type
    book.save(folder / "pasted.xlsx")
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    convert = "--headless", "--convert-to", "xlsx", "--outdir", "done", "pasted.xlsx"
    subprocess.run(["soffice", profile, *convert], cwd=folder, check=True)
    _, *found = openpyxl.load_workbook(folder / "done/pasted.xlsx", data_only=True)["Score"].values
    return dict(zip(names, map(list, zip(*found))))


class Database:
    """A connection on which to try columns of any type."""

    def __init__(self, name, connection):
        self.name, self.execute = name, connection.execute

    def decide(self, predictor, kind, cells, *settings):
        """Return the export's rows for a table whose one input, `v`, has this type."""
        mark = "%s" if self.name == "postgresql" else "?"
        self.execute("DROP TABLE IF EXISTS cases")
        self.execute(f"CREATE TABLE cases (id INTEGER, v {kind})")
        rows = ", ".join(f"({k}, {mark})" for k in range(len(cells)))
        self.execute(f"INSERT INTO cases VALUES {rows}", list(cells))
        for setting in settings:
            self.execute(setting)
        statement = predictor.to_sql(self.name, "cases", keep="id")
        return [row[1:] for row in sorted(self.execute(statement).fetchall())]


def postgresql_programs():
    found = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    return next((Path(each).resolve().parent for each in found if each), None)


@contextmanager
def postgresql():
    """A server of its own on loopback. It refuses to run as root."""
    import psycopg

    programs, user = postgresql_programs(), "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        if user:
            shutil.chown(folder, user)

        def run(name, *arguments):
            command = [programs / name, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "minrisk", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        run(
            "pg_ctl",
            "-w",
            "-l",
            "log",
            "-o",
            f"-h 127.0.0.1 -p {port} -k {folder}",
            "start",
        )
        try:
            with psycopg.connect(f"host=127.0.0.1 port={port} user=minrisk dbname=postgres") as own:
                yield own
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")


def differences(found, expected, may_lack=None):
    """The count of other decisions, and the largest error. Rows that `may_lack` may be gaps."""
    p = np.array([row[1:] for row in found], float)
    given = ~np.isnan(p).all(axis=1) | (True if may_lack is None else ~may_lack)
    assert all(row[0] is None for row, has in zip(found, given) if not has)
    spelt = [str(row[0]).lower() for row in found] != np.array(
        [str(x).lower() for x in expected["prediction"]]
    )
    errors = np.nan_to_num(np.abs(p - expected[:, 1:].to_numpy()), nan=np.inf)
    return int(spelt[given].sum()), errors[given].max(initial=0)
