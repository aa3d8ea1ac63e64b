"""What `train` tells its user to do, and how its output fits the terminal."""

import html
import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from rich.cells import cell_len

import minrisk
from minrisk.base import formatting
from minrisk.output.report.advice import advice_for
from minrisk.output.report.plain_words import plain_summary, verdict
from minrisk.output.report.table_layout import table_lines

pytestmark = pytest.mark.filterwarnings("ignore:Column .customer id. is left out")

CALLS = {("Yes", "wait"): "12*fee", ("Yes", "call"): 50, ("No", "wait"): 0, ("No", "call"): 50}
TRAIN = "train past.csv --target Churn --model naive"


@pytest.fixture(scope="module")
def customers():
    random = np.random.default_rng(0)
    leaves = random.random(400) < 0.3
    return pl.DataFrame(
        {
            "customer id": [f"C{number:05}" for number in random.permutation(400)],
            "usage": random.normal(size=400) - 2 * leaves,
            "fee": random.uniform(10, 90, 400).round(1),
            "region": random.choice(["north", "south"], 400),
            "Churn": np.where(leaves, "Yes", "No"),
        }
    )


def one_line(text):
    return " ".join(text.split())


def test_the_printed_rule_example_and_command_agree_with_the_list(run, customers):
    customers.write_csv("past.csv")
    customers.drop("Churn").write_csv("NEW.csv")
    costs = [part for pair, cost in CALLS.items() for part in ("--cost", *pair, cost)]
    printed = run(f"{TRAIN} --by region --report r.html", *costs).stdout
    assert len(printed.splitlines()) <= 40
    said = one_line(printed)
    assert "Choose “call” when the chance of Churn = Yes times 12*fee is over 50" in said
    assert "Left out: customer id (an ID)" in said

    example = re.search(r"chance of (\d+)% for Churn = Yes and fee = (\d+), .* against (\d+)", said)
    chance, fee, waiting = map(float, example.groups())
    assert waiting == pytest.approx(chance / 100 * 12 * fee, abs=1)

    command = re.search(r"minrisk (predict .*)", printed)[1]
    run("", *shlex.split(command))
    chances = minrisk.Predictor.load("past.minrisk").predict_proba("NEW.csv")[:, 1]
    by_the_rule = customers.filter(chances * 12 * customers["fee"].to_numpy() > 50)
    assert set(pl.read_csv("list.csv")["customer id"]) == set(by_the_rule["customer id"])

    page = html.unescape(Path("r.html").read_text("utf-8"))
    for sentence in re.findall(r"(?:Costs|Rule|Example): (.*?\.)(?= [A-Z])", said):
        assert sentence in page
    assert command in page


def test_both_savings_are_in_one_sentence(customers):
    predictor = minrisk.train(customers, "Churn", model="naive", costs=CALLS)
    paid = predictor.evaluation.cost.value * 400
    on_none = 12 * customers.filter(Churn="Yes")["fee"].sum()
    sentence = re.search(r"it saves .*", repr(predictor))[0]
    assert sentence.startswith(f"it saves {50 * 400 - paid:,.0f} (likely")
    assert sentence.endswith(f"“call”, and {on_none - paid:,.0f} against never choosing “call”.")
    assert "only='call'" in advice_for(predictor).command


@pytest.mark.parametrize(
    ("costs", "rule"),
    [
        (None, "Flag a row when the chance of Churn = Yes is over 50% "),
        ({("Yes", "No"): 4}, "Flag a row when the chance of Churn = Yes is over 20% "),
        ({("Yes", "No"): "fee", ("No", "Yes"): 5}, "times (fee + 5) is over 5 "),
        ({("Yes", "No"): 0}, "not flagging is cheapest whatever the chance"),
        (
            minrisk.Costs({("Yes", "No"): 4}, reject=0.4),
            "is over 60%, or else leave a row undecided when it is over 10% ",
        ),
    ],
)
def test_the_rule_follows_from_the_costs(customers, costs, rule):
    predictor = minrisk.train(customers, "Churn", model="naive", positive="Yes", costs=costs)
    assert rule in advice_for(predictor).sentences["Rule"]


def test_a_class_is_told_from_an_action(run, customers):
    customers.write_csv("past.csv")
    said = one_line(run(f"{TRAIN} --beta 2").stdout)
    assert re.search(r"Precision: \d+% .* flagged rows have Churn = Yes", said)
    assert "Flag a row when its chance of Churn = Yes is at least" in said
    assert "not flagged flagged Churn = No" in said
    assert "“Yes”" not in said


@pytest.mark.parametrize(("n_classes", "width"), [(60, 80), (12, 100)])
def test_many_classes_fit_the_terminal(run, monkeypatch, n_classes, width):
    monkeypatch.setenv("COLUMNS", str(width))
    random = np.random.default_rng(0)
    codes = random.permutation(n_classes * 10) % n_classes
    teams = [f"Customer support queue number {code}" for code in codes]
    pl.DataFrame({"x": codes + random.normal(size=len(codes)), "team": teams}).write_csv("t.csv")
    line = "train t.csv --target team --model naive"
    brief = run(line).stdout.splitlines()
    detailed = run(f"{line} --details").stdout.splitlines()
    assert len(brief) <= 40 < len(detailed)
    assert max(map(len, brief + detailed)) <= width


@pytest.mark.parametrize("width", [40, 57, 80])
def test_a_table_loses_nothing_to_fit(monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    random = np.random.default_rng(width)
    for _ in range(20):
        shape = (3, random.integers(1, 15))
        figures = random.integers(10**5, 10**6, shape).astype(str)
        rows = [["漢" * random.integers(1, 60), *row, "z" * random.integers(90)] for row in figures]
        lines = table_lines(rows, "<" + ">" * shape[1] + "<")
        text = "\n".join(lines)
        assert max(map(cell_len, lines)) <= width
        assert sorted(re.findall(r"\d+", text)) == sorted(figures.ravel())
        assert text.count("z") == sum(len(row[-1]) for row in rows)


def test_one_day_is_singular(run):
    Path("log.csv").write_text("who,when\nann,2024-01-01\nbob,2024-01-01\n")
    assert (
        "covers 1 day," in run("train log.csv --who who --when when --horizon 7d", status=2).stderr
    )
    assert [formatting.days(count) for count in (1, 1.0, 2)] == ["1 day", "1 day", "2 days"]


def test_a_column_whose_name_looks_like_arithmetic_keeps_its_quotes(customers):
    costs = minrisk.Costs(CALLS | {("Yes", "wait"): '12*"net-gross"'})
    table = customers.rename({"fee": "net-gross"})
    advice = advice_for(minrisk.train(table, "Churn", model="naive", costs=costs))
    assert 'times 12*"net-gross" is over 50' in advice.sentences["Rule"]


def test_with_costs_by_row_the_list_starts_with_the_rows_that_gain_most(customers):
    costs = minrisk.Costs({("Yes", "No"): "12*fee", ("No", "Yes"): 50, ("Yes", "Yes"): 50})
    predictor = minrisk.train(customers, "Churn", model="naive", costs=costs)
    listed = predictor.predict(customers, keep="fee", only="Yes")
    gains = listed["p_Yes"] * 12 * listed["fee"].cast(float) - 50
    assert len(gains) > 100
    assert (np.diff(gains) < 1e-3).all()


def test_a_terminal_shows_a_caveat_once_and_a_log_of_errors_keeps_it(run, customers, monkeypatch):
    customers.with_columns(closed=pl.col("Churn") == "Yes").write_csv("past.csv")
    piped = run(TRAIN)
    assert "gives the label away" in piped.stderr
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _: True)
    on_screen = run(TRAIN)
    assert "gives the label away" not in on_screen.stderr
    assert "left out as an ID" in on_screen.stderr
    assert "gives the label away" in one_line(on_screen.stdout)


def test_the_reports_matrix_tells_actions_from_classes(customers):
    predictor = minrisk.train(customers, "Churn", model="naive")
    page = predictor.to_html(model_file="past.minrisk")
    matrix = re.search(r'<table class="matrix.*?</table>', page, re.DOTALL)[0]
    titles = re.findall(r"<th scope=[^>]*>(?:<span>)?([^<]*)", matrix)
    assert titles == ["not flagged", "flagged", "Churn = No", "Churn = Yes"]
    assert "minrisk predict past.minrisk NEW.csv" in page


def test_the_matrix_says_flagged_where_the_advice_does_without_a_positive_class(customers):
    renamed = customers.with_columns(pl.col("Churn").replace({"Yes": "gone", "No": "here"}))
    page = minrisk.train(renamed, "Churn", model="naive", costs={("gone", "here"): 5}).to_html()
    matrix = re.search(r'<table class="matrix.*?</table>', page, re.DOTALL)[0]
    assert "Flag a row when the chance of Churn = gone" in page
    assert "not flagged" in matrix


def test_the_command_for_many_classes_asks_for_the_likeliest():
    rows = [{"x": k % 6 + k % 7 / 5, "y": "abcdef"[k % 6]} for k in range(120)]
    predictor = minrisk.train(rows, "y", model="naive", independent=True)
    assert "--likeliest 3" in advice_for(predictor, "m").command
    assert "120 rows and 1 column." in str(predictor)


def test_the_verdict_says_how_many_decided_rows_are_right_if_some_are_handed_on():
    # Of six sure rows, five are right. The last two are too unsure to decide.
    scores = np.full((8, 6), 0.01)
    scores[range(6), [0, 1, 2, 3, 4, 4]] = 0.95
    scores[6:] = 1 / 6
    truth = [0, 1, 2, 3, 4, 5, 0, 1]
    figures = minrisk.evaluate(truth, scores, costs=minrisk.Costs(reject=0.2)).figures
    for sentences in verdict(figures), plain_summary(figures):
        assert " ".join(sentences).count("Accuracy: 83%") == 1
