"""The examples of each page run, one after another, beside the example table."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from polars.testing import assert_frame_equal

import minrisk
from docs.reference import PAGE, reference
from examples.make_customers import make_customers
from examples.make_loans import make_loans
from examples.make_orders import write_shop
from minrisk import read_table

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
    make_loans(seed=1).write_csv("new.csv")
    write_shop(Path())
    shutil.copytree(ROOT / "examples", "examples", dirs_exist_ok=True)
    exec(compile("\n".join(EXAMPLES[page]), page, "exec"), {})


@pytest.mark.parametrize(
    "page",
    [
        "tutorial.md",
        "event-logs.md",
        "large-data.md",
        "deploying.md",
        "monitoring.md",
        "comparing.md",
    ],
)
def test_commands_run(page, run):
    make_loans().write_csv("loans.csv")
    make_loans(seed=1).write_csv("new.csv")
    make_loans(seed=2).write_csv("later.csv")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)
    make_customers()
    write_shop(Path())
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    assert len(lines) > 3
    for line in lines:
        run("", *shlex.split(line)[1:])


def test_the_readme_gives_a_list_of_customers_to_call(run, data):
    for name in "customers.csv", "current.csv":
        shutil.copy(data / "files" / "Telco-Customer-Churn.csv", name)
    for line in re.findall(
        r"(?m)^minrisk (\w+ customers.*\.(?:html|xlsx))$", (ROOT / "README.md").read_text("utf-8")
    ):
        run(line)
    calls = read_table("call.xlsx")
    churn = read_table("customers.csv").join(calls, on="customerID")["Churn"]
    assert (churn == "Yes").mean() > 0.6
    assert calls["p_Yes"].is_sorted(descending=True)
    assert calls["reason_1"].str.ends_with("odds of Yes").all()
    with pytest.warns(minrisk.MinriskWarning, match="customerID"):
        predictor = minrisk.train("customers.csv", "Churn", min_precision=0.6)
    ours = predictor.predict("current.csv", keep="customerID", explain=3, only="Yes")
    assert_frame_equal(ours, calls)


def test_links_lead_somewhere():
    for page in ROOT / "README.md", *ROOT.glob("docs/*.md"):
        for name, section in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            if name.startswith("https://"):
                continue
            text = (page.parent / (name or page.name)).read_bytes().lower().replace(b"\r", b"")
            assert not section or f"# {section.replace('-', ' ')}\n".encode() in text, (page, name)


def test_the_reference_is_that_of_the_docstrings():
    assert PAGE.read_text("utf-8") == reference(), "Run: python -m docs.reference"
