import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pytest

from minrisk import MinriskError
from minrisk.output.export.sql_dialects import DIALECTS

PIECES = [*"'\"\\%;{#\n\r\t é😀", "--", "/*", "%s", "%Q", "{{", "NULL"]


@pytest.mark.parametrize(("database", "module"), [("sqlite", sqlite3), ("duckdb", duckdb)])
def test_a_database_reads_back_each_quoted_text_and_name(database, module):
    dialect = DIALECTS[database]
    random = np.random.default_rng(0)
    with closing(module.connect(":memory:")) as connection:
        for _ in range(100):
            text = "".join(random.choice(PIECES, random.integers(1, 8)))
            result = connection.execute(
                f"SELECT {dialect.text(text)} AS {dialect.identifier(text)}"
            )
            assert result.description[0][0] == text
            assert result.fetchall() == [(text,)]


def test_a_text_with_nul_is_refused_and_not_cut_short():
    with pytest.raises(MinriskError, match="NUL character"):
        DIALECTS["sqlite"].text("a\0b")
