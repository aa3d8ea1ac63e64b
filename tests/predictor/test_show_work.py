"""The worked calculation: a textbook's figures, and lines that add up for every kind of model."""

import json
import math
import re
import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal, norm, poisson
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import minrisk
from minrisk import MinriskError
from tests.support import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")

ROOT = Path(__file__).parents[2]
TENNIS = pl.read_csv(ROOT / "examples" / "tennis.csv")  # Quinlan's 14 days
DAY = {"outlook": "sunny", "temperature": "cool", "humidity": "high", "wind": "strong"}


@pytest.fixture(scope="module")
def tennis():
    return minrisk.train(TENNIS, "play", model="naive", alpha=0)


def table(n_classes, rows=240, seed=0):
    """Related numbers, categories, counts and a text, each with gaps."""
    random = np.random.default_rng(seed)
    y = random.integers(n_classes, size=rows)
    a = random.normal(y, 1 + y / 3)
    b = a / 2 + random.normal(size=rows) + 1000
    words = np.array(["late", "paid", "new", "job", "moved", "again"])
    columns = {
        "a": a,
        "b": b,
        "twice": 2 * a,
        "colour": np.array(["red", "green", "blue", "grey"])[y + random.integers(2, size=rows)],
        "size": np.where(a + random.normal(size=rows) > 1, "large", "small"),
        "calls": random.poisson(1 + y),
        "visits": random.poisson(3 - y),
        "note": [" ".join(words[k + random.integers(4, size=4)]) for k in y],
    }
    frame = pl.DataFrame(columns)
    gaps = [
        pl.when(pl.Series(random.random(rows) > 0.1)).then(pl.col(name)).alias(name)
        for name in ("b", "colour", "size", "calls", "note")
    ]
    amount = random.integers(1, 9, size=rows)
    return frame.with_columns(*gaps, amount=amount, y=np.array(["p", "q", "r"])[y])


def hard_rows(n_classes):
    """New rows with more and more gaps, and with unknown levels and words."""
    random = np.random.default_rng(1)
    rows = table(n_classes, rows=8, seed=1).drop("y").to_dicts()
    for share, row in zip([0, 0, 0.2, 0.2, 0.4, 0.4, 0.6, 1], rows):
        row.update({name: None for name in row if name != "amount" and random.random() < share})
    rows[1].update(colour="mauve", size="LARGE", note="late late zebra")
    rows[2].update(a=None, twice=1.0, size="huge", note="zebra")
    return pl.DataFrame(rows)


def outside(classifier):
    numbers = make_column_transformer((SimpleImputer(), ["a", "twice", "b"]))
    return make_pipeline(numbers, classifier)


COUNTS = {"calls": "multinomial", "visits": "multinomial", "a": "kernel"}
EVENTS = {"calls": "poisson", "visits": "bernoulli"}
COSTS = {("p", "q"): "0.5*amount + 1", ("q", "p"): 2}
MODELS = {
    "naive": (3, {"model": "naive", "kinds": COUNTS, "costs": minrisk.Costs(COSTS, reject=0.4)}),
    "unsmoothed": (3, {"model": "naive", "alpha": 0, "kinds": EVENTS}),
    "transformed": (
        2,
        {"model": "naive", "transform": "yeo-johnson", "kinds": EVENTS, "beta": 2, "positive": "q"},
    ),
    "tan": (3, {"model": "tan", "alpha": 0.5}),
    "unsmoothed tan": (2, {"model": "tan", "alpha": 0}),
    "lda": (3, {"model": "lda", "priors": {"p": 0.6, "q": 0.3, "r": 0.1}}),
    "qda": (2, {"model": "qda", "costs": COSTS}),
    "scorecard": (2, {"model": "scorecard", "positive": "p"}),
    "default": (3, {"priors": {"p": 0.6, "q": 0.3, "r": 0.1}}),
    "calibrated": (2, {"model": outside(GaussianNB()), "priors": {"p": 0.8, "q": 0.2}}),
    "certain": (2, {"model": outside(DecisionTreeClassifier(max_depth=2)), "easy": True}),
}
# The kinds of step that each case is there for.
STEPS = {
    "naive": {"smoothed bin", "share", "normal", "skipped"},
    "unsmoothed": {"rate"},
    "tan": {"share given parent", "gaps summed out"},
    "scorecard": {"points", "prior shift"},
    "default": {"shapley value", "prior shift"},
    "calibrated": {"calibration", "prior shift"},
    "certain": {"exact zero"},
}


def number(text):
    return float(text.replace(",", ""))


def arithmetic(text):
    """The value of a printed sum or fraction."""
    code = text.replace(",", "").replace(" x ", "*").replace("^", "**")
    code = re.sub(r"\d[\d.]*(?:e[+-]\d+)?", r"Decimal('\g<0>')", code)  # 1e-600 is no float
    return float(eval(code, {"Decimal": Decimal, "ln": Decimal.ln, "exp": Decimal.exp}))


def check_printed_factors(work, text):
    """Work each printed factor out from what is printed beside it, and multiply them."""
    logs = dict.fromkeys(work.classes, 0.0)
    lines = re.findall(r"(?m)^  (.*?) +([pqr])  +(.*?) *(\S+)$", text.partition("\n\n")[0])
    value = None
    for title, label, source, factor in lines[: -len(logs)]:
        if " = " in title and not title.startswith(" "):
            value = title.partition(" = ")[2]
        if found := re.fullmatch(r"normal: mean (\S+), sd (\S+?)(?:, at (\S+))?", source):
            mean, deviation = number(found[1]), number(found[2])
            expected = norm.pdf(number(found[3] or value), mean, deviation)
        elif source.startswith("Poisson"):
            expected = poisson.pmf(number(value), arithmetic(source.partition("rate ")[2]))
        elif source in ("", "given") or source.startswith("smoothed"):
            expected = number(factor)
        else:
            expected = arithmetic(source)
        assert number(factor) == pytest.approx(expected, rel=1e-3, abs=1e-290), (title, source)
        logs[label] += float(Decimal(factor.replace(",", "")).ln())
    assert_close(softmax(list(logs.values())), work.posterior, 1e-4)


def check_printed_log_odds(work, text):
    """Add the printed log-odds up."""
    logs = dict.fromkeys(work.classes, 0.0)
    for block in text.partition("\n\n")[0].split("Log-odds of ")[1:]:
        *parts, total = map(float, re.findall(r"(?m) ([+-]\d+\.\d{6})$", block))
        assert sum(parts) == pytest.approx(total, abs=1e-5)
        for source, part in re.findall(r"(ln\(.*\)) +(\S+)\n", block):
            assert arithmetic(source) == pytest.approx(float(part), abs=1e-4)
        logs[block[0]] = total
    assert_close(softmax(list(logs.values())), work.posterior, 1e-5)


def check_printed_sums(work, text):
    """Work out each printed posterior and expected cost."""
    text = re.sub(r" \(y = \w\)", "", re.sub(r"\n +\+ ", " + ", text))
    sums = re.findall(r"(?m)^  [a-z][\w “”]*?  +([-\d(e][^=\n]*?) += .*?(\S+)$", text)
    assert len(sums) == len(work.classes) + len(work.actions) * ("Expected cost" in text)
    for source, result in sums:
        assert arithmetic(source) == pytest.approx(number(result), rel=1e-4, abs=1e-9)


@pytest.mark.parametrize("name", MODELS)
def test_the_lines_add_up_to_what_predict_gives(name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")  # No formula is wrapped, so each can be read back.
    n_classes, options = MODELS[name]
    options = options | {"kinds": {"note": "text"} | options.get("kinds", {})}
    data = table(n_classes)
    if options.pop("easy", False):
        data = data.with_columns(
            y=pl.when(pl.col("a") > 0.5).then(pl.lit("q")).otherwise(pl.lit("p"))
        )
    predictor = minrisk.train(data, "y", independent=True, **options)
    rows = hard_rows(n_classes)
    kinds = set()
    for k in range(rows.height):
        is_shifted = k % 2 and "beta" not in options
        priors = dict(zip("pqr", softmax(np.arange(n_classes)))) if is_shifted else None
        work = predictor.show_work(rows, k + 1, priors=priors)
        choice, *posterior = predictor.predict(rows, priors=priors).row(k)
        assert_close(softmax(work.log_products), posterior, 1e-6)
        assert_close(work.posterior, posterior)
        assert_close(work.posterior @ work.costs, work.expected_costs)
        assert work.choice == choice
        json.dumps(work.to_dict(), allow_nan=False)
        for step in work.steps:
            if step.kind == "calibration":
                logs = np.log(step.before)
                scores = step.offsets + step.slope * logs - step.damped_slope * np.log(1 - logs)
                assert_close(softmax(scores), step.after)
        kinds |= {step.kind for step in work.steps}

        text = str(work).partition("\n\n")[2]
        (check_printed_factors if work.against is None else check_printed_log_odds)(work, text)
        check_printed_sums(work, text)
        decision = "leave undecided" if choice == "undecided" else f"choose “{choice}”"
        assert f"Decision: {decision}, " in text
    assert kinds >= STEPS.get(name, set())


def test_play_tennis_is_the_textbooks(tennis):
    work = tennis.show_work(DAY)
    no = 5 / 14 * 3 / 5 * 1 / 5 * 4 / 5 * 3 / 5
    yes = 9 / 14 * 2 / 9 * 3 / 9 * 3 / 9 * 3 / 9
    assert_close(np.exp(work.log_products), [no, yes])
    assert np.exp(work.log_products).round(5).tolist() == [0.02057, 0.00529]
    assert (round(work.posterior[0], 3), work.choice) == (0.795, "no")
    fractions = re.findall(r" (\d+/\d+) ", str(work))
    assert fractions == ["5/14", "9/14", "3/5", "2/9", "1/5", "3/9", "4/5", "3/9", "3/5", "3/9"]


def test_the_teaching_guide_shows_what_its_commands_print(run):
    shutil.copytree(ROOT / "examples", "examples")
    guide = (ROOT / "docs" / "teaching.md").read_text("utf-8")
    assert f"```csv\n{TENNIS.write_csv()}```" in guide
    examples = re.findall(r"```sh\n(.*?)```\n\n```text\n(.*?)```", guide, re.DOTALL)
    *by_hand, (optimum, ranking) = examples
    assert len(examples) == guide.count("```sh") == 4
    for commands, shown in by_hand:
        *_, printed = (run(line.removeprefix("minrisk")).stdout for line in commands.splitlines())
        assert all(part in printed for part in shown.split("...\n"))

    # Fewer rows and fits than the guide's give the same optimum, and the same lesson.
    smaller = "--n-train 1000 --n-test 3000 --repeats 1"
    printed = run(f"{optimum.removeprefix('minrisk')} {smaller}").stdout
    assert printed.splitlines()[0] == ranking.splitlines()[0]
    for text in printed, ranking:
        assert re.findall(r"(?m)^  ([a-z]+) +0\.", text)[::4] == ["qda", "naive"]
    assert "classes, with their priors, are blue (50%)" in Path("flowers.html").read_text("utf-8")


def test_the_command_works_out_the_row_that_is_asked_for(run):
    TENNIS.write_csv("tennis.csv")
    pl.DataFrame([DAY]).write_csv("day.csv")
    run("train tennis.csv --target play --model naive --alpha 0")
    found = run("predict tennis.minrisk day.csv --show-work --json")
    assert found["steps"][1]["counts"] == [3, 2]
    first = run("predict tennis.minrisk tennis.csv --show-work")
    assert first.stdout.startswith("Row 1 of 14\n")
    assert "--row" in first.stderr
    third = run("predict tennis.minrisk tennis.csv --show-work --row 3 --keep play").stdout
    assert third.startswith("Row 3 of 14, play = yes\n")
    assert re.search(r"overcast +no +0/5 +0\n", third)
    assert re.search(r"Product +no +0\n", third)


def test_a_share_of_zero_in_every_class_is_explained():
    rows = [{"a": "x", "b": "u", "y": "p"}] * 6 + [{"a": "z", "b": "v", "y": "q"}] * 3
    work = minrisk.train(rows, "y", model="naive", alpha=0).show_work({"a": "x", "b": "v"})
    assert_close(work.posterior, [2 / 3, 1 / 3])
    assert "A share of 0 counts as" in str(work)
    check_printed_factors(work, str(work))


def test_the_lines_of_qda_multiply_to_the_multivariate_normal(tmp_path):
    data = table(2).select("a", "b", "y").drop_nulls()
    estimator = minrisk.GaussianBayes(shrinkage=0).fit(data.drop("y"), data["y"])
    estimator.save(tmp_path / "qda.minrisk")
    work = minrisk.Predictor.load(tmp_path / "qda.minrisk").show_work({"a": 0.3, "b": 1001})
    for k, label in enumerate("pq"):
        x = data.filter(y=label).drop("y").to_numpy()
        density = multivariate_normal(x.mean(axis=0), np.cov(x.T, bias=True)).pdf([0.3, 1001])
        assert math.exp(work.log_products[k]) == pytest.approx(density * len(x) / data.height)


def test_users_text_cannot_command_the_terminal(tennis):
    assert "\x1b" not in str(tennis.show_work(DAY | {"wind": "\x1b[2J"}, keep="wind"))


@pytest.mark.parametrize(
    ("number", "message"), [(None, "these are 14"), (15, "no row 15"), (0, "number is 0")]
)
def test_the_row_must_be_one_that_is_there(tennis, number, message):
    with pytest.raises(MinriskError, match=message):
        tennis.show_work(TENNIS, number)


@pytest.mark.parametrize("flags", ["--show-work --top 3", "--show-work -o a.csv", "--row 2"])
def test_options_that_would_be_ignored_are_refused(tennis, run, flags):
    TENNIS.write_csv("tennis.csv")
    tennis.save("tennis.minrisk")
    assert "--show-work" in run(f"predict tennis.minrisk tennis.csv {flags}", status=2).stderr


@pytest.mark.parametrize(
    ("model", "alpha"), [("auto", 0), ("lda", 1), (GaussianNB(), 0), ("naive", -1), ("tan", "x")]
)
def test_an_alpha_that_cannot_be_used_is_refused(model, alpha):
    with pytest.raises(MinriskError, match="alpha"):
        minrisk.train(TENNIS, "play", model=model, alpha=alpha)
