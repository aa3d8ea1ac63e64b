"""The Python examples of each page run, one after another, beside the example table."""

import re
from pathlib import Path

import pytest

from examples.make_loans import make_loans

ROOT = Path(__file__).parent.parent
EXAMPLES = {
    page.name: code
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (code := re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_loans().write_csv("loans.csv")
    exec(compile("\n".join(EXAMPLES[page]), page, "exec"), {})
