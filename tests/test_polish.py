"""What a person sees: help, completion, colour, and results as they print."""

import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from minrisk.cli.main import main
from tests.mail.letters import call
from tests.released.surface import commands, results


@pytest.mark.parametrize("name", [name for name, _ in commands()])
def test_every_help_has_an_example(run, name):
    assert name in run(f"{name.removeprefix('minrisk')} --help").stdout.partition("Example")[2]


def test_the_version():
    done = subprocess.run([sys.executable, "-m", "minrisk", "--version"], capture_output=True)
    assert done.stdout.split()[-1] == b"0.3.0"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("minrisk tr", "train"),
        ("minrisk train --model q", "qda"),
        ("minrisk mail learn --sp", "--spam"),
    ],
)
def test_shell_completion(typed, offered):
    asked = {"_MINRISK_COMPLETE": "bash_complete", "COMP_WORDS": typed}
    environment = os.environ | asked | {"COMP_CWORD": str(typed.count(" "))}
    assert call("minrisk", env=environment).stdout.decode().split() == [f"plain,{offered}"]


def test_bold_only_on_a_terminal_that_allows_it():
    def is_bold(terminal, no_color):
        line = ["evaluate", "--counts", "1", "2", "3", "4"]
        return (
            "\x1b["
            in CliRunner().invoke(main, line, color=terminal, env={"NO_COLOR": no_color}).stdout
        )

    assert [is_bold(True, None), is_bold(True, "1"), is_bold(False, None)] == [True, False, False]


def test_every_result_prints_briefly(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = {name: repr(result) for name, result in results().items()}
    del shown["calculation"]  # Its purpose is to print every line.
    unreadable = [n for n, text in shown.items() if " at 0x" in text or len(text) > 1500]
    assert unreadable == []
