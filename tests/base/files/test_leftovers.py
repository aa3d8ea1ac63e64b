"""What a killed run leaves is removed by the next, and what a living run holds is not."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

import minrisk
from minrisk.data.reading.formats.source import copy_of

WRITER = """
import sys, tempfile
from minrisk.base.files.file_kinds import DECISIONS
from minrisk.base.files.scratch import ScratchFolder
from minrisk.base.files.writing import replacing
tempfile.tempdir = sys.argv[1]
folder = ScratchFolder()
(folder.path / "copy").write_bytes(b"rows")
with replacing(sys.argv[2], DECISIONS, force=False) as stream:
    stream.write(b"rows")
    stream.flush()
    print("writing", flush=True)
    sys.stdin.read()
assert (folder.path / "copy").exists()
"""


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    for name in "scratch", "outputs":
        (tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


@contextmanager
def writing(scratch, name):
    command = [sys.executable, "-c", WRITER, scratch, scratch.parent / "outputs" / name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"writing"
        yield process


def copies(scratch):
    files = [each for each in scratch.parent.rglob("*") if each.is_file()]
    return [each.name for each in files if each.read_bytes() == b"rows"]


@pytest.mark.parametrize("next_run", ["command", "python"])
def test_the_next_run_removes_only_what_a_killed_one_left(run, scratch, next_run):
    (own := scratch / "minrisk-notes.claim").write_text("the user's")
    with writing(scratch, "living") as living:
        with writing(scratch, "killed") as killed:
            killed.kill()
        assert len(copies(scratch)) == 4
        Path("t.csv").write_text("x\n1\n")
        run("evaluate --counts 1 2 3 4") if next_run == "command" else minrisk.read_table("t.csv")
        assert len(copies(scratch)) == 2
    assert living.returncode == 0
    assert copies(scratch) == ["living"]
    assert list(scratch.iterdir()) == [own]


def test_a_draft_goes_even_if_the_temporary_folder_was_emptied(scratch):
    with writing(scratch, "killed") as killed:
        killed.kill()
    for claim in scratch.glob("*.claim"):
        claim.unlink()
    outputs = scratch.parent / "outputs"
    minrisk.NaiveBayes().fit([[0], [1]], [0, 1]).save(outputs / "model")
    assert [each.name for each in outputs.iterdir()] == ["model"]


def test_many_copies_share_one_claim_which_goes_with_the_last(scratch):
    sources = [copy_of("name", [b"rows"]) for _ in range(5)]
    assert (len(list(scratch.glob("*.claim"))), len(copies(scratch))) == (1, 5)
    sources.clear()
    assert not list(scratch.iterdir())
