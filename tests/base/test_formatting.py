import re
from pathlib import Path

import numpy as np
import pytest

import minrisk
from minrisk.base import formatting
from minrisk.base.messages import Sentence

SOURCE = Path(minrisk.__file__).parent
FLOAT_FORMAT = re.compile(r"\{[^{}\n]+:[-+<>,_\d]*(\.(\d+|\{\w+\}))?[efg%]\}")
# Other programs parse a mail's header and bogofilter's output, so those have formats of their own.
OWN_FORMATS = "formatting.py", "mail_filter.py", "bogofilter*.py"


def test_only_one_module_says_how_a_float_is_written():
    assert FLOAT_FORMAT.search('f"{share:.1%}"')
    found = [
        f"{path.relative_to(SOURCE)}: {line.strip()}"
        for path in SOURCE.rglob("*.py")
        if not any(map(path.match, OWN_FORMATS))
        for line in path.read_text(encoding="utf-8").splitlines()
        if FLOAT_FORMAT.search(re.sub("`[^`]*`", "", line))
    ]
    assert found == []


@pytest.mark.parametrize(
    ("spec", "value", "text"),
    [
        ("percent", 0.9999, "over 99.9%"),
        ("figure", 0.5, "0.500"),
        ("count", 1234.4, "1,234"),
        ("number", 0.95, "0.95"),
        ("rough", 123456.0, "123,500"),
        (",", 1234, "1,234"),
    ],
)
def test_a_template_names_the_kind_of_a_number(spec, value, text):
    assert str(Sentence("{x:" + spec + "}", {"x": value})) == text


def test_a_written_threshold_flags_the_same_scores():
    random = np.random.default_rng(0)
    scores = np.sort(np.repeat(1 - 10 ** random.uniform(-15, 0, 200), 2))
    thresholds = scores.tolist()
    for threshold, text in zip(thresholds, formatting.threshold_texts(thresholds, scores)):
        assert np.array_equal(scores >= float(text), scores >= threshold)
    for limit, text in zip(thresholds, formatting.limit_texts(thresholds, scores)):
        assert np.array_equal(scores <= float(text), scores <= limit)
