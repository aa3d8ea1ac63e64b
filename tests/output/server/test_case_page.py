import math
import re
import socket
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
import uvicorn

import minrisk
from minrisk.output.server.app import app_of
from minrisk.output.server.case_answer import answer_case
from minrisk.output.server.case_form import form_columns
from tests.output.server.test_server import LOANS, ROW, ask

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)

CASE = {"amount": "1.200,50", "start": "07:45", "day": "05.03.2024", "plan": "<b>x", "member": "1"}
COSTS = {("late", "fine"): "0.5*amount", ("fine", "late"): 5}


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    """A file with decimal commas, clock times, dates, a category, a flag and a text."""
    random = np.random.default_rng(0)
    lines = ["amount;start;day;plan;member;note;outcome"]
    for _ in range(300):
        is_late = random.random() < 0.3
        amount = f"{random.uniform(200, 3000) + 900 * is_late:,.2f}"
        cells = [
            amount.translate(str.maketrans(",.", ".,")),
            f"{random.integers(5, 13) + 3 * is_late:02}:{random.integers(60):02}",
            f"{random.integers(1, 29):02}.{random.integers(1, 13):02}.2024",
            random.choice(["basic", "plus", "<b>x"]),
            str(int(random.random() < 0.7 - 0.4 * is_late)),
            " ".join(random.choice(["call", "parcel", "door", "lost" if is_late else "thanks"], 6)),
            "late" if is_late else "fine",
        ]
        lines.append(";".join(cells))
    path = tmp_path_factory.mktemp("orders") / "orders.csv"
    path.write_text("\n".join(lines))
    return path


def train(orders, **options):
    return minrisk.train(
        orders, "outcome", model="naive", kinds={"note": "text"}, independent=True, **options
    )


@pytest.fixture(scope="module")
def predictor(orders):
    return train(orders, costs=COSTS)


@contextmanager
def serving(predictor, path, token=None):
    predictor.save(path)
    config = uvicorn.Config(app_of(path, token, checks_host=True), log_config=None)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listening:
        thread = threading.Thread(target=server.run, args=([listening],))
        thread.start()
        try:
            yield listening.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def port(predictor, tmp_path_factory):
    with serving(predictor, tmp_path_factory.mktemp("served") / "m") as port:
        yield port


@pytest.fixture
def page(browser, port):
    page = browser.new_page()
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(f"http://127.0.0.1:{port}/")
    yield page
    page.close()
    assert not errors


def answered(predictor, **typed):
    names = [column.name for column in form_columns(predictor)]
    found = answer_case(predictor, [typed.get(name, "") for name in names])
    return SimpleNamespace(marks=dict(zip(names, found.marks)), result=found.result)


def type_in(page, **typed):
    for name, text in typed.items():
        control = page.get_by_label(name, exact=True)
        if name in ("plan", "member"):
            control.select_option(text)
        else:
            control.clear()
            control.press_sequentially(text)


def decide(page):
    page.get_by_role("button", name="Decide").click()


def test_each_field_suits_its_column(predictor):
    fields = {column.name: column.field() for column in form_columns(predictor)}
    controls = [field.control for field in fields.values()]
    assert controls == ["line", "line", "line", "menu", "menu", "box"]
    assert [name for name, field in fields.items() if field.required] == ["amount"]
    assert [choice.value for choice in fields["plan"].choices][:3] == ["<b>x", "basic", "plus"]
    assert {each.label: each.value for each in fields["member"].choices} == {"Yes": "1", "No": "0"}
    assert re.fullmatch(r"Usually 05:\d\d to 14:\d\d", fields["start"].hint)
    low, high = map(int, re.findall(r"\d+", fields["amount"].hint))
    assert 200 <= low <= 600 < 3000 <= high <= 3900


@pytest.mark.parametrize(
    ("name", "typed", "level", "words"),
    [
        ("amount", "two", "error", "as a number. Write it like 1200,5."),
        ("amount", "07:45", "error", "as a number"),
        ("amount", "1e300", "error", "as a number"),
        ("amount", "inf", "error", "as a number"),
        ("amount", "", "error", "Fill this in"),
        ("amount", "1.200", "note", "Read as 1200."),
        ("amount", "1.5", "note", "Read as 1,5."),
        ("amount", "-70", "warning", "not negative"),
        ("amount", "900000", "warning", "far outside"),
        ("start", "noon", "error", "as a time"),
        ("start", "7.5", "note", "Read as 07:30."),
        ("start", "N/A", "note", "not known"),
        ("day", "31.02.2024", "error", "as a date"),
        ("day", "45000", "error", "as a date"),
        ("day", "05.03.2024", "note", "Read as 5 March 2024."),
        ("plan", " PLUS", "note", "Read as plus."),
        ("plan", "pluss", "warning", "Did you mean 'plus'"),
        ("note", "zzz qqq", "warning", "none of these words"),
    ],
)
def test_a_value_is_marked_at_its_field(predictor, name, typed, level, words):
    found = answered(predictor, **{"amount": "800"} | {name: typed})
    mark = found.marks.pop(name)
    assert (mark.level, found.result is None) == (level, level == "error")
    assert words in mark.text
    assert not re.search(r"--|=|Column", mark.text)
    assert not any(found.marks.values())


def test_a_comma_that_could_mean_two_things_is_not_decided():
    found = answered(minrisk.train(LOANS, "outcome", model="naive"), income="21,000")
    assert "decimals or thousands" in found.marks["income"].text
    assert found.result is None


def test_a_negative_count_is_marked_at_its_field():
    predictor = minrisk.train(LOANS, "outcome", model="naive", kinds={"duration": "poisson"})
    found = answered(predictor, duration="-3", income="21000", housing="rent")
    assert found.marks.pop("duration").text == "This cannot be negative."
    assert not any([found.result, *found.marks.values()])


def test_another_currency_is_not_decided():
    rows = [{"price": f"${k}.50", "y": k % 7 + k > 30} for k in range(60)]
    predictor = minrisk.train(rows, "y", model="naive")
    assert "Read as 1200," in answered(predictor, price="1,200").marks["price"].text
    found = answered(predictor, price="€20")
    assert found.marks["price"].text == "This is another currency. Give the amount in $."
    assert found.result is None


def test_it_says_when_a_case_is_empty_or_unknown_and_explains_a_threshold(orders):
    predictor = train(orders, positive="late", min_recall=0.7)
    empty = answered(predictor).result
    assert "is empty" in empty.caveat
    assert [section.key for section in empty.sections] == ["chances"]
    assert "no idea" in answered(predictor, plan="gold", note="zzz").result.caveat
    late = answered(predictor, note="lost lost lost", start="15:00").result
    assert (late.caveat, late.decision) == ("", "Decision: flag as outcome = late")
    assert late.why.endswith("so this case is flagged.")
    assert answered(predictor, note="thanks thanks").result.why.endswith("is not flagged.")


def test_it_gives_each_chance_at_which_the_decision_turns(orders):
    costs = minrisk.Costs({("late", "fine"): 10, ("fine", "late"): 4}, reject=1)
    result = answered(train(orders, costs=costs), start="10:00").result
    (section,) = [section for section in result.sections if section.key == "costs"]
    # 10 p = 1 at p = 0.1, and 4 (1 - p) = 1 at p = 0.75.
    assert re.findall(r"outcome = late is over (\d+)%", section.note) == ["10", "75"]
    assert "flagging costs less than leaving the case undecided" in section.note


def test_an_unknown_level_is_marked_though_most_training_levels_were_rare():
    rows = [{"town": f"t{k}" if k > 8 else "Ulm", "y": k % 2} for k in range(100)]
    predictor = minrisk.train(rows, "y", model="naive", kinds={"town": "categorical"})
    assert "does not know" in answered(predictor, town="Bonn").marks["town"].text


def test_the_page_and_the_api_give_a_scorecards_points(tmp_path, port):
    card = minrisk.train(LOANS, "outcome", model="scorecard", positive="bad")
    expected = card.predict([ROW], points=True).row(0, named=True)
    with serving(card, tmp_path / "m") as own_port:
        (found,) = ask(own_port, "/predict?points=true", [ROW])[1]["predictions"]
    assert found == pytest.approx(expected)
    sections = answered(card, **{name: str(cell) for name, cell in ROW.items()}).result.sections
    (points,) = [section for section in sections if section.key == "points"]
    assert points.title == f"Points: {expected['points']}"
    for line in points.lines[1:-1]:
        assert int(line.figure) == expected[f"points_{line.name}"]
    status, refusal = ask(port, "/predict?points=true", [CASE | {"note": None}])
    assert (status, refusal["error"][:28]) == (422, "Only a scorecard has points.")


def test_a_body_that_is_no_case_is_refused(port):
    model = ask(port, "/form")[1]["model"]
    for body in [], {"model": model, "values": ["1"]}, {"model": model, "values": [1] * 6}:
        assert ask(port, "/case", body)[0] == 400


def test_a_case_typed_key_by_key_is_decided_as_by_predict(page, predictor):
    type_in(page, **CASE, note="parcel door")
    decide(page)
    row = CASE | {"note": "parcel door"}
    expected = predictor.predict([row], explain=6).row(0, named=True)
    meant = predictor.predict([row | {"amount": 1200.5, "start": 7.75}]).row(0, named=True)
    late, fine = meant["p_late"], meant["p_fine"]
    assert expected["p_late"] == pytest.approx(late)
    assert late < fine, "The costs must overrule the likeliest class."

    expect(page.locator("#result h2")).to_have_text("Decision: flag as outcome = late")
    assert expected["prediction"] == "late"
    assert page.locator("#chances .figure").all_inner_texts() == [f"{fine:.1%}", f"{late:.1%}"]
    assert "But flagging has the lowest expected cost" in page.inner_text(".why")
    costs = list(map(float, page.locator("#costs .figure").all_inner_texts()))
    assert costs == pytest.approx([5 * fine, 600.25 * late], rel=0.005)
    assert f"outcome = late is over {5 / (5 + 600.25):.3%}." in page.inner_text("#costs")
    reasons = [text for key, text in expected.items() if key.startswith("reason") and text]
    captions = page.locator("#reasons li:has(.bar) .caption > :first-child")
    assert captions.all_inner_texts() == reasons
    assert page.locator("#reasons .figure").last.inner_text() == f"{late / fine:.3g} to 1"
    parts = predictor.contributions([row], "late").row(0, named=True)
    sizes = np.array([parts[reason.split()[0]] for reason in reasons])
    track = page.locator("#reasons .track").first.bounding_box()
    boxes = [bar.bounding_box() for bar in page.locator("#reasons .bar").all()]
    middle = track["x"] + track["width"] / 2
    drawn = [math.copysign(box["width"], box["x"] + box["width"] / 2 - middle) for box in boxes]
    assert drawn == pytest.approx(sizes / abs(sizes).max() * track["width"] / 2, abs=1)
    assert page.locator("b").count() == 0
    expect(page.locator("#result h2")).to_be_in_viewport()

    page.get_by_label("start").press("x")
    expect(page.locator("#stale")).to_be_visible()
    type_in(page, amount="two")
    decide(page)
    expect(page.locator("[aria-invalid=true]")).to_have_count(2)
    expect(page.get_by_label("amount")).to_be_focused()
    expect(page.locator("#result h2")).to_have_count(0)
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("[aria-invalid=true]")).to_have_count(0)
    assert {page.get_by_label(name).input_value() for name in row} == {""}


def test_an_older_answer_never_shows_over_a_newer_one(page):
    held = []
    page.route("**/case", lambda route: held.append(route), times=1)
    type_in(page, amount="3.900", start="15:00")
    decide(page)
    expect(page.locator("#message")).to_have_text("Waiting for the server…")
    type_in(page, amount="1")
    decide(page)
    expect(page.locator("#result h2")).to_have_text("Decision: do not flag as outcome = late")
    held[0].continue_()

    page.route("**/case", lambda route: held.append(route), times=1)
    type_in(page, amount="3.900")
    decide(page)
    type_in(page, amount="1")
    expect(page.locator("#result h2")).to_have_text("Decision: do not flag as outcome = late")
    held[1].continue_()
    expect(page.locator("#result h2")).to_have_text("Decision: flag as outcome = late")
    expect(page.locator("#stale")).to_be_visible()


def test_each_failure_gets_a_plain_message(page):
    message = page.locator("#message")
    type_in(page, amount="5")
    for status in 502, 401, 200:
        page.route("**/case", lambda route, _, s=status: route.fulfill(status=s, body="<p>"))
        decide(page)
        expect(message).to_contain_text(f"a proxy, answered in its place (HTTP {status})")
    page.route("**/case", lambda route: route.abort())
    decide(page)
    expect(message).to_contain_text("cannot be reached")
    held = []
    page.route("**/case", lambda route: held.append(route))
    page.clock.install()
    decide(page)
    page.clock.fast_forward(30_000)
    expect(message).to_contain_text("has not answered in 30 seconds")
    expect(message).to_be_in_viewport()
    for route in held:
        route.abort()


def test_a_wrong_token_and_a_replaced_model(page, predictor, orders, tmp_path):
    message = page.locator("#message")
    with serving(predictor, tmp_path / "m", token="sécret") as port:
        assert ask(port, "/form")[0] == ask(port, "/case", {})[0] == 401
        page.goto(f"http://127.0.0.1:{port}/")
        expect(message).to_contain_text("needs a token")
        page.keyboard.type("wrong€\n")
        expect(message).to_contain_text("The token is wrong")
        page.keyboard.type("sécret\n")
        type_in(page, amount="3.900", start="15:00")
        train(orders, costs={("fine", "late"): 1e9}).save(tmp_path / "m")
        decide(page)
        expect(message).to_contain_text("The model has been replaced")
        expect(page.get_by_label("amount")).to_have_value("3.900")
        decide(page)
        expect(page.locator("#result h2")).to_have_text("Decision: do not flag as outcome = late")
        expect(message).to_be_hidden()


def test_it_fits_a_phone_and_is_dark_only_on_screen(page):
    page.set_viewport_size({"width": 340, "height": 640})
    page.emulate_media(color_scheme="dark")
    type_in(page, amount="800", start="745")
    page.get_by_label("note").fill("lost " * 200 + "w" * 200)
    decide(page)
    expect(page.locator("#result h2")).to_be_in_viewport()
    expect(page.get_by_text("See the warning at start.")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 24, 29)")
    page.emulate_media(media="print")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    assert "w" * 200 in page.inner_text("#fields")
    assert page.evaluate("answer.scrollHeight == answer.clientHeight")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1


TOPICS = ["supported_cards_and_currencies", "balance_not_updated_after_cheque_or_cash_deposit", "x"]


@pytest.fixture(scope="module")
def router():
    """A model of ten weak columns, whose first class is by far the commonest."""
    random = np.random.default_rng(0)
    topics = random.choice(3, 600, p=[0.85, 0.1, 0.05])
    columns = {f"c{k}": random.normal(0.4 * topics).round(2) for k in range(10)}
    rows = columns | {"topic": np.array(TOPICS)[topics]}
    return minrisk.train(rows, "topic", model="naive", independent=True)


@pytest.mark.parametrize("value", [-1, 0.4, 1.5])
def test_the_reasons_multiply_from_the_typical_odds_to_those_of_the_case(router, value):
    row = {f"c{k}": value for k in range(10)}
    chances, reasons = answer_case(router, [str(value)] * 10).result.sections
    start, *factors, end = (bar.figure.replace(",", "").split() for bar in reasons.bars)
    product = float(start[0])
    for sign, factor in factors:
        product *= 1 / float(factor) if sign == "\N{DIVISION SIGN}" else float(factor)
    second, first = np.sort(router.predict_proba([row])[0])[-2:]
    assert float(end[0]) == pytest.approx(first / second, rel=0.005)
    assert product == pytest.approx(first / second, rel=0.03)
    assert {bar.text for bar in chances.bars} == set(TOPICS)
    assert chances.title.endswith("for topic")


def test_a_long_class_name_breaks_at_an_underscore(browser, router, tmp_path):
    with serving(router, tmp_path / "m") as port, browser.new_page() as page:
        page.set_viewport_size({"width": 320, "height": 800})
        page.goto(f"http://127.0.0.1:{port}/")
        page.get_by_role("button", name="Decide").click()
        name = page.locator("#chances .caption > :first-child", has_text=TOPICS[1])
        first_lines = name.evaluate(LINES_OF_TEXT)[:-1]
    assert first_lines
    assert all(line.endswith("_") for line in first_lines)


LINES_OF_TEXT = """element => {
  const lines = new Map(), range = new Range();
  for (const node of element.childNodes) {
    for (let k = 0; k < node.textContent.length; k++) {
      range.setStart(node, k);
      range.setEnd(node, k + 1);
      const top = range.getBoundingClientRect().top;
      lines.set(top, (lines.get(top) ?? "") + node.textContent[k]);
    }
  }
  return [...lines.values()];
}"""
