"""Nothing is destroyed, left behind or sent to a terminal by mistake."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import openpyxl
import polars as pl
import pytest

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, limits or a terminal")
COMMAND = sys.executable, "-m", "minrisk"


@pytest.fixture
def trained(run):
    rows = pl.DataFrame({"x": [k / 7 for k in range(900)], "y": ["a", "b"] * 450})
    rows = rows.with_columns(note=pl.lit("\x1b[8m\x9bhid"), built=pl.date(1880, 3, 5))
    rows.write_parquet("t.parquet")
    rows[:2].write_parquet("two.parquet")
    run("train t.parquet --target y --model naive -o m")


@pytest.mark.usefixtures("trained")
def test_wrong_endings_are_refused(run):
    Path("notes.txt").write_text("mine")
    for flags in "predict m t.parquet -o x.db", "inspect m --report notes.txt":
        run(flags, status=2)
    run("inspect m --report new.csv", status=2)
    run("train t.parquet --target 0000000012", status=2)
    assert Path("notes.txt").read_text() == "mine"
    assert not Path("x.db").exists()


@pytest.mark.usefixtures("trained")
def test_old_days_and_long_ids_are_kept(run):
    rows = pl.read_parquet("two.parquet")
    rows.with_columns(id=2**60 + 1).write_parquet("part1")
    rows.with_columns(id=0.5).write_parquet("part2")
    run("predict m part1 part2 --keep id -o out.parquet")
    assert pl.read_parquet("out.parquet")["id"].to_list()[1:3] == [str(2**60 + 1), "0.5"]
    run("predict m two.parquet --keep built -o out.xlsx")
    assert openpyxl.load_workbook("out.xlsx").active["A2"].value == "1880-03-05"


@posix
@pytest.mark.usefixtures("trained")
@pytest.mark.parametrize("name", ["out.xlsx", "out.parquet"])
def test_a_full_disk(name):
    limited = "sh", "-c", 'ulimit -f 4; exec "$@"', "sh"
    line = *limited, *COMMAND, "predict", "m", "t.parquet", "-o", name
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    assert (done.returncode, "Traceback" in done.stderr, Path(name).exists()) == (2, False, False)


@posix
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_the_wait_for_input_and_leaves_no_copy(tmp_path, number):
    options = {"env": os.environ | {"TMPDIR": str(tmp_path)}, "stdin": subprocess.PIPE}
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([*COMMAND, "inspect", "-"], **options) as child:
        child.stdin.write(b"a,b\n" * 100_000)
        child.stdin.flush()
        child.send_signal(number)
        assert child.wait(60) == 128 + number
    assert not list(tmp_path.iterdir())


SWALLOWED = """
with contextlib.suppress(BaseException):
    signal.raise_signal(signal.SIGTERM)
for _ in range(3000):
    time.sleep(0.01)
"""
REPLACED = """
try:
    signal.raise_signal(signal.SIGTERM)
except BaseException:
    raise TypeError
"""
DOUBLED = """
try:
    raise SystemExit(143)
finally:
    signal.raise_signal(signal.SIGTERM)
    time.sleep(0.3)
    print("tidy")
"""


@posix
@pytest.mark.parametrize(
    ("work", "printed"), [(SWALLOWED, ""), (REPLACED, ""), (DOUBLED, "tidy\n")]
)
def test_a_signal_unwinds_exactly_once(work, printed):
    start = "import contextlib, signal, time\nfrom minrisk.cli.signals import ending_tidily\n"
    script = f"{start}with ending_tidily():{textwrap.indent(work, '    ')}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (143, printed, "")


@posix
@pytest.mark.usefixtures("trained")
@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_control_characters_do_not_reach_a_terminal(flags):
    screen, terminal = os.openpty()
    line = *COMMAND, "predict", "m", "two.parquet", "--keep", "note", *flags
    subprocess.run(line, stdout=terminal, check=True)
    shown = os.read(screen, 10_000).decode()
    os.close(screen)
    os.close(terminal)
    assert "hid" in shown
    assert not {"\x1b", "\x9b"} & set(shown)


INSIDE_EXEC = """
import signal
from minrisk.cli.signals import ending_tidily
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    with ending_tidily():
        exec("signal.raise_signal(signal.SIGINT)")  # as while a dataclass is being defined
except KeyboardInterrupt:
    raise SystemExit(130)
"""


@posix
def test_ctrl_c_inside_exec_keeps_the_exit_code(tmp_path):
    (tmp_path / "job.py").write_text(INSIDE_EXEC)
    done = subprocess.run([sys.executable, "-m", "job"], cwd=tmp_path, check=False)
    assert done.returncode == 130
