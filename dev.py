"""Set up .venv with nothing but Python, then run a task: python dev.py example|test|lint|wheel."""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")

LOANS, NEW, MODEL = "build/loans.csv", "build/new.csv", "build/loans.minrisk"
TASKS = {
    "example": [
        f"python examples/make_loans.py {LOANS}",
        f"python examples/make_loans.py {NEW} 1",
        f"minrisk train {LOANS} --target outcome --cost bad good 5 --cost good bad 1 -o {MODEL}",
        f"minrisk predict {MODEL} {NEW} --keep loan_id --explain 2 -o build/decisions.csv",
    ],
    "test": ["pytest -q -n 2 --dist worksteal"],
    "wheel": [],
    "lint": ["ruff check", "ruff format --check", "mypy", "lint-imports"],
}


def run(command: str, *paths: Path, programs: Path = PROGRAMS) -> None:
    print("$", command, *paths, flush=True)
    program, *arguments = command.split()
    if status := subprocess.call([programs / program, *arguments, *paths], cwd=ROOT):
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


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("minrisk needs Python 3.11 or newer.")
    if len(sys.argv) != 2 or sys.argv[1] not in TASKS:
        sys.exit(f"usage: python dev.py {'|'.join(TASKS)}")
    if sys.argv[1] == "wheel":
        sys.exit(try_wheel())
    set_up("." if sys.argv[1] == "example" else ".[dev]")
    for step in TASKS[sys.argv[1]]:
        run(step)
