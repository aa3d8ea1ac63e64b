import shutil
import subprocess
import sys

import pytest

import minrisk
from minrisk.base.files.file_kinds import MODEL
from minrisk.base.files.writing import replacing
from minrisk.base.tokenizer import split_words


def modules_after(code, folder):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, capture_output=True, text=True, check=True
    )
    return set(done.stdout.splitlines()[-1].split())


def command(line):
    return f"from minrisk.cli.main import main\nmain({line.split()}, standalone_mode=False)"


def test_every_public_name_resolves():
    assert all(getattr(minrisk, name).__doc__ for name in minrisk.__all__)
    assert not hasattr(minrisk, "NaiveBays")


@pytest.mark.parametrize("code", ["import minrisk", command("train --help")])
def test_starting_imports_nothing_heavy(code, tmp_path):
    assert not modules_after(code, tmp_path) & {"numpy", "polars", "rich"}


def test_small_commands_start_neither_scikit_learn_nor_numba(loans_csv, tmp_path):
    lines = "train loans.csv --target outcome", "predict loans.minrisk loans.csv --explain 2"
    loaded = modules_after("\n".join(map(command, lines)), tmp_path)
    assert "polars" in loaded
    assert not loaded & {"sklearn", "numba", "scipy", "pandas"}


def test_a_small_table_with_many_trees_is_trained_without_numba(data, tmp_path):
    shutil.copy(data / "files" / "titanic.csv", tmp_path)
    assert "numba" not in modules_after(command("train titanic.csv --target Survived"), tmp_path)


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")

    def write_half():
        with replacing(path, MODEL, force=True) as stream:
            stream.write(b"half")
            raise OSError(28, "No space left on device")

    with pytest.raises(minrisk.MinriskError, match="No space left"):
        write_half()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out", "old")]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Größe ＦＲＥＥ", ["grösse", "free"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("a猫b", ["a", "猫", "b"]),
    ],
)
def test_words_in_other_scripts(text, words):
    assert split_words(text) == words


def test_a_predictor_needs_no_scikit_learn(loans_csv, tmp_path):
    code = (
        "import minrisk; print(p := minrisk.train('loans.csv', 'outcome'), p.predict('loans.csv'))"
    )
    assert not modules_after(code, tmp_path) & {"sklearn", "numba", "pandas", "matplotlib"}
