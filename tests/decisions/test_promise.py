import msgspec
import pytest

from minrisk.decisions.rule import Promise, Proviso
from minrisk.predictor.storage.upgrades import promise_from_words


@pytest.mark.parametrize(
    ("words", "figure", "target", "confidence"),
    [
        ("a recall of at least 0.8, at 95% confidence", "recall", 0.8, 0.95),
        ("a precision of at least 1e-05, at 99.9% confidence", "precision", 1e-5, 0.999),
        (
            "a precision of at least 0.7, at 57% confidence, on new groups of 'at 5% confidence', "
            "assuming that later rows stay like those of the tested period",
            "precision",
            0.7,
            0.57,
        ),
    ],
)
def test_a_promise_that_was_stored_in_words_keeps_them(words, figure, target, confidence):
    promise = msgspec.convert(promise_from_words(words), Promise)
    assert (promise.figure, promise.target) == (figure, target)
    assert promise.confidence == pytest.approx(confidence)
    assert str(promise) == words


def test_words_that_are_no_promise_are_refused():
    with pytest.raises(ValueError, match="cannot be read"):
        promise_from_words("a high recall")


def test_a_proviso_is_worded_from_its_values():
    proviso = Proviso(new_groups="customers", group_column="customer_id", later_rows="stable")
    assert str(proviso) == (
        ", on new customers (column customer_id), assuming that later rows stay like those of the "
        "tested period"
    )
