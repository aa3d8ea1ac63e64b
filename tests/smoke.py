"""The main jobs, for an installed minrisk, from outside the checkout: python smoke.py."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def run(line: str, mail: bytes = b"") -> bytes:
    program, *arguments = line.split()
    path = shutil.which(program, path=Path(sys.executable).parent)
    done = subprocess.run(
        [path, *arguments], input=mail, cwd=folder, stdout=subprocess.PIPE, check=True
    )
    return done.stdout


if __name__ == "__main__":
    import minrisk

    assert not Path(minrisk.__file__).is_relative_to(ROOT), "this is the checkout, not an install"
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(ROOT / "examples" / "make_loans.py", folder)
        run("python make_loans.py loans.csv")
        run("minrisk train loans.csv --target outcome --cost bad good 5 --report report.html")
        assert "<svg" in Path(folder, "report.html").read_text("utf-8")
        run("minrisk predict loans.minrisk loans.csv --explain 2 -o decisions.xlsx")
        assert minrisk.read_table(Path(folder, "decisions.xlsx")).shape == (2000, 5)
        assert minrisk.load(Path(folder, "loans.minrisk")).classes_.tolist() == ["bad", "good"]
        run("minrisk mail learn --store store --spam", b"Subject: Pills\n\nBuy now\n")
        assert b"X-Minrisk: Unsure" in run("minrisk mail filter --store store", b"To: me\n\nHi\n")
        assert run("minrisk-bogofilter -C -d store -e -T", b"To: me\n\nHi\n").startswith(b"U ")
        assert b'"standard_error"' in run(
            "minrisk optimum flowers --n-train 200 --n-test 2000 --repeats 1 --json"
        )
    print("The installed minrisk works.")  # noqa: T201
