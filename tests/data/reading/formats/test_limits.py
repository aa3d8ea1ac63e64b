"""Past a limit comes a quick refusal, in a process whose memory and time are capped."""

import gzip
import io
import os
import subprocess
import sys
import zipfile

import pytest
from xlsxwriter import Workbook

from tests.support import limited

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's resource limits")


def packed(name, chunks):
    archive = zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open(name, "w") as member:
        member.writelines(chunks)
    return stream.getvalue()


def far_cell():
    with Workbook(stream := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "y")
        sheet.write("XFD1048576", 1)
    return stream.getvalue()


REPEATS = b"""<table:table ><table:table-row table:number-rows-repeated="1000000">
<table:table-cell table:number-columns-repeated="1000" office:value-type="float"/>"""
MEGABYTE = b"0" * 10**6
FILES = {
    "limit is 100,000": lambda: b"y," * 2_000_000 + b"\n" + b"1," * 2_000_000 + b"\n",
    "limit is 1,000 classes": lambda: b"x,y\n" + b"".join(b"1,c%d\n" % n for n in range(1001)) * 3,
    "cell that is longer": lambda: b"x,y\n1,a\n" + b"z" * 11_000_000 + b",b\n",
    "row that is longer": lambda: b"x,y\n1,a\n" + b"z" * 70_000_000,
    "limit for a gzip file": lambda: gzip.compress(MEGABYTE * 10) * 1000,
    "limit of 1,000 MB": lambda: packed("xl/worksheets/sheet1.xml", [MEGABYTE] * 1001),
    "1,048,576 rows and 16,384 columns": far_cell,
    "spans 1,000,001 rows": lambda: packed("content.xml", [REPEATS]),
    "is compressed": lambda: packed("model.json", [MEGABYTE] * 100),
}


@pytest.mark.parametrize("cause", FILES)
def test_refusals(cause, tmp_path):
    (tmp_path / "f").write_bytes(FILES[cause]())
    line = "inspect f" if "compressed" in cause else "train f --target y"
    done = subprocess.run(
        [sys.executable, "-m", "minrisk", *line.split()],
        cwd=tmp_path,
        env=os.environ | {"POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        preexec_fn=limited(DATA=1.5e9, CPU=10),
    )
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
