"""Set up .venv with nothing but Python, and then run a task: python dev.py TASK.

example        Make a table of loans, train on it, and decide new ones.
test           Run the tests that need no other program.
test-external  Run the tests against a browser, PostgreSQL, LibreOffice, mail servers and the hub.
lint           Check the style, the types and the layers of imports.
wheel          Build the wheel, and try it in an empty environment.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")

LOANS = "build/loans.csv"
NEW = "build/new.csv"
MODEL = "build/loans.minrisk"
PYTEST = "pytest -q -n 2 --dist worksteal"
# The commands of each task that runs in .venv.
TASKS = {
    "example": [
        f"python examples/make_loans.py {LOANS}",
        f"python examples/make_loans.py {NEW} 1",
        f"minrisk train {LOANS} --target outcome --cost bad good 5 --cost good bad 1 -o {MODEL}",
        f"minrisk predict {MODEL} {NEW} --keep loan_id --explain 2 -o build/decisions.csv",
    ],
    "test": [f"{PYTEST} -m 'not external'"],
    "test-external": [f"{PYTEST} -m external"],
    "lint": ["ruff check", "ruff format --check", "mypy", "lint-imports"],
}


def run(command: str, *paths: Path, programs: Path = PROGRAMS) -> None:
    """Run a program of the folder `programs`, and exit with its status if it fails."""
    print("$", command, *paths, flush=True)
    program, *arguments = shlex.split(command)
    status = subprocess.call([programs / program, *arguments, *paths], cwd=ROOT)
    if status:
        sys.exit(status)


def set_up(project: str) -> None:
    """Install the project, unless it was installed from this very pyproject.toml."""
    stamp = ENVIRONMENT / f"installed{project}"
    wanted = (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    if not ENVIRONMENT.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    run(f"python -m pip install --quiet --no-compile --editable {project}")
    stamp.write_bytes(wanted)


def try_wheel() -> None:
    """Build the wheel, install it into an empty environment, and run the main jobs there."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        venv.create(folder, with_pip=True)
        programs = folder / PROGRAMS.name
        run("python -m pip wheel --quiet --no-deps . --wheel-dir", folder, programs=programs)
        run("python -m pip install --quiet --no-compile", *folder.glob("*.whl"), programs=programs)
        run("python -I tests/smoke.py", programs=programs)


def main() -> None:
    """Run the task that the command line names."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("minrisk needs Python 3.11 or newer.")
    if len(sys.argv) != 2 or sys.argv[1] not in (*TASKS, "wheel"):
        sys.exit(__doc__)
    task = sys.argv[1]
    if task == "wheel":
        try_wheel()
        return
    set_up("." if task == "example" else ".[dev]")
    for command in TASKS[task]:
        run(command)


if __name__ == "__main__":
    main()
