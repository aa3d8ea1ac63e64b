import sqlite3
from contextlib import closing
from functools import partial

import duckdb
import pytest

from tests.output.export import engines


@pytest.fixture(scope="session")
def postgresql():
    if not engines.postgresql_programs():
        pytest.skip("PostgreSQL is not installed")
    with engines.postgresql() as connection:
        yield connection


@pytest.fixture(params=[*engines.DATABASES, "onnx"])
def engine(request):
    """A function that exports a predictor, and returns the engine's rows for a frame."""
    name = request.param
    if name == "onnx":
        return lambda predictor, rows: engines.in_onnx(predictor.to_onnx(), rows)
    if name == "postgresql":
        run = partial(engines.in_postgresql, request.getfixturevalue("postgresql"))
        return lambda predictor, rows: run(predictor.to_sql(name, "public.cases"), rows)
    run = getattr(engines, f"in_{name}")
    return lambda predictor, rows: run(predictor.to_sql(name, "cases"), rows)


@pytest.fixture(params=engines.DATABASES)
def database(request):
    """An empty database, whose tables and settings last for one test."""
    name = request.param
    if name == "postgresql":
        connection = request.getfixturevalue("postgresql")
        with connection.transaction(force_rollback=True):
            yield engines.Database(name, connection)
    else:
        with closing(duckdb.connect() if name == "duckdb" else sqlite3.connect(":memory:")) as own:
            yield engines.Database(name, own)
