"""The names, arguments, flags and JSON keys that are offered, one fact a line."""

import inspect
import json
import re
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
from click.testing import CliRunner

import minrisk
from examples.make_loans import make_loans
from minrisk.cli.mail.bogofilter_flags import USAGE
from minrisk.cli.main import main
from tests.mail.letters import letter, letters, mbox

NAME = re.compile(r"[A-Za-z_]\w*")
JSON_COMMANDS = [
    "train loans.csv --target outcome --model tan --cost bad good 5 -o a",
    "train loans.csv --target outcome --model qda --positive bad --min-recall 0.8 -o b",
    "inspect a",
    "inspect b",
    "inspect loans.csv",
    "predict a loans.csv --explain 1",
    "predict a loans.csv --keep outcome -o out.csv",
    "update a loans.csv --empty-copy -o c",
    "merge a c --accept-repeats -o d",
    "evaluate out.csv --truth outcome --score p_bad --positive bad --beta 1",
    "evaluate out.csv --truth outcome --predicted prediction --predicted outcome",
    "evaluate out.csv --truth outcome --truth prediction --score p_bad --positive bad",
    "evaluate loans.csv --truth housing --predicted housing",
    "optimum flowers --n-train 50 --n-test 200 --repeats 1",
    "headroom loans.csv --target outcome",
    "train loans.csv --target outcome --model naive --cost bad good duration --cost good bad 9 "
    "--positive bad --by housing -o e",
    "predict e loans.csv --top 5",
    "monitor e loans.csv",
    "predict a loans.csv --show-work",
    "train new.csv --target outcome --model naive --cost bad good 5 -o f",
    "compare a f --on later.csv",
    "doubts loans.csv --target outcome --top 3",
    "mail learn --store s --spam spam --ham ham",
    "mail check --store s --explain spam",
    "mail evaluate --spam spam --ham ham",
    "mail forget --store s ham",
    "mail stats --store s",
]


def documented_words(top: Path) -> set[str]:
    """Return the names in the code that the README and the user docs show."""
    pages = [top / "README.md", *top.glob("docs/*.md")]
    text = "\n".join(page.read_text("utf-8") for page in pages if page.name != "architecture.md")
    code = re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL)
    return set(NAME.findall(" ".join(code)))


def is_documented(fact: str, words: set[str]) -> bool:
    """Return whether the docs name all that a fact is about. Only such a fact is promised."""
    if fact.startswith("minrisk.Predictor "):
        return False  # The docs make one by `train` or `load`, and never call the class.
    if " --json has " in fact:
        _, _, names = fact.partition(" --json has ")
    elif fact.startswith(("minrisk ", "minrisk-")):
        return True  # the docs refer to `--help` for each command's flags
    else:
        # Python's facts start with what they belong to, which the docs may call otherwise.
        _, _, member = fact.partition(".")
        names = re.sub(r"\b(takes|needs only|at \d+|self)\b", " ", member)
    return words.issuperset(NAME.findall(names))


def surface() -> set[str]:
    """Return the facts of today's release. This writes files to the current folder."""
    for seed, name in enumerate(["loans.csv", "new.csv", "later.csv"]):
        make_loans(300, seed).write_csv(name)
    for label in "spam", "ham":
        Path(label).write_bytes(mbox(letters(label, 6)))
    flags = (word.strip(",.") for word in USAGE.split("Example")[0].split() if word[0] == "-")
    bogofilter = (f"minrisk-bogofilter {flag}" for flag in flags)
    return {*_python(), *_flags(main, "minrisk"), *bogofilter, *_json_keys()}


def commands(command=main, name="minrisk"):
    yield name, command
    for inner_name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{name} {inner_name}")


def results() -> dict[str, object]:
    """Return one of everything that the library hands out."""
    loans, later = make_loans(300), make_loans(300, 1)
    X, y = loans.select("duration", "housing"), loans["outcome"]
    names = "BayesClassifier", "NaiveBayes", "TreeAugmentedBayes", "GaussianBayes"
    found = {name: getattr(minrisk, name)().fit(X, y) for name in names}
    model, problem = found["GaussianBayes"], minrisk.Problem.named("flowers")
    p = model.predict_proba(X)
    e = minrisk.evaluate(y, p, positive="bad")
    spam_filter = minrisk.MailFilter("python")
    learnt = [spam_filter.learn(letters(label, 3), label) for label in ("spam", "ham")]
    predictor = minrisk.train(loans, "outcome", model="naive", positive="bad", by="housing")
    return found | {
        "Predictor": predictor,
        "effects": predictor.effects(),
        "monitoring": predictor.monitor(loans),
        "calculation": predictor.show_work(loans, 1),
        "verdict_on_models": minrisk.compare_models({"a": predictor, "b": predictor}, later),
        "LabelCheck": minrisk.check_labels(loans, "outcome", top=3),
        "History": minrisk.History(who="customer", when="date", horizon="90d"),
        "ImapAccount": minrisk.ImapAccount("imaps://ann@mail.example.org", spam_filter),
        "MinRiskClassifier": minrisk.MinRiskClassifier(model).fit(X, y),
        "YeoJohnson": minrisk.YeoJohnson().fit(X.select("duration")),
        "Costs": minrisk.Costs({("bad", "good"): 5}),
        "explanation": model.explain(X),
        "discriminant": model.discriminant_,
        "decision": minrisk.decide(p, model.classes_),
        "evaluation": e,
        "estimate": e.auc,
        "counts": e.counts,
        "curve": e.curve,
        "mean": e.macro,
        "reliability": e.reliability,
        "raters": minrisk.evaluate(np.c_[y, model.predict(X)], p).raters,
        "comparison": minrisk.compare(y, p[:, 0], X["duration"], "bad"),
        "threshold": minrisk.choose_threshold(y, p, "bad", beta=1),
        "Problem": problem,
        "optimum": problem.bayes_error(),
        "gap": minrisk.gap_to_optimum(minrisk.NaiveBayes(), problem, 50, n_test=200),
        "headroom": minrisk.estimate_bayes_error(X, y),
        "MailFilter": spam_filter,
        "learnt": learnt[0],
        "verdict": spam_filter.check(letter("ham", 9)),
        "clue": spam_filter.explain(letter("ham", 9))[0],
        "stats": spam_filter.stats(),
    }


def _python() -> Iterator[str]:
    for name in minrisk.__all__:
        yield from _arguments(f"minrisk.{name}", getattr(minrisk, name))
    for name, result in results().items():
        owners = [kind for kind in type(result).__mro__ if kind.__module__.startswith("minrisk")]
        for attribute in {*getattr(result, "__dict__", ()), *(a for k in owners for a in vars(k))}:
            if not attribute.startswith(("_", "set_")):  # set_*_request is scikit-learn's
                method = getattr(type(result), attribute, None)
                yield from _arguments(f"{name}.{attribute}", method)


def _arguments(name: str, function) -> Iterator[str]:
    yield name
    if callable(function) and function not in (minrisk.MinriskError, minrisk.MinriskWarning):
        parameters = inspect.signature(function).parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        required = [each.name for each in named if each.default is each.empty]
        yield f"{name} needs only ({', '.join(required)})"
        for place, each in enumerate(parameters):
            if each.kind == each.VAR_KEYWORD:
                yield f"{name} takes **{each.name}"
            elif each.kind == each.KEYWORD_ONLY:
                yield f"{name} takes {each.name}"
            else:
                yield f"{name} takes {each.name} at {place}"


def _flags(top: click.Command, top_name: str) -> Iterator[str]:
    for name, command in commands(top, top_name):
        yield name
        for option in command.params:
            if not isinstance(option, click.Option):
                continue
            for flag in (*option.opts, *option.secondary_opts):
                yield f"{name} {flag}"
                yield from (f"{name} {flag} {each}" for each in getattr(option.type, "choices", ()))


def _json_keys() -> Iterator[str]:
    for line in JSON_COMMANDS:
        result = CliRunner().invoke(main, [*line.split(), "--json"], catch_exceptions=False)
        name = " ".join(line.split()[: 2 if line.startswith("mail") else 1])
        yield from (
            f"minrisk {name} --json has {path}" for path in _paths(json.loads(result.stdout))
        )


def _paths(value, above="") -> Iterator[str]:
    """Yield the path of each key, except those that depend on the data."""
    if isinstance(value, list):
        for each in value:
            yield from _paths(each, above)
    elif isinstance(value, dict) and not above.endswith(".shares"):
        for key, inner in value.items():
            if key not in ("undefined", "method") or "value" not in value:
                yield f"{above}.{key}"
                yield from _paths(inner, f"{above}.{key}")
