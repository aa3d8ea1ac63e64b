"""A tiny encoder that knows three subjects of 300 words each, and texts about them."""

import json

import numpy as np
import polars as pl
from onnx import TensorProto, helper, numpy_helper

SUBJECTS = ("fruit", "tool", "bird")
WORDS_PER_SUBJECT = 300
DIMENSIONS = 16


def spelt(number):
    """Return a word whose letters tell nothing of its subject."""
    letters = np.random.default_rng(number).choice(list("abcdefghijklmnopqrstuvwxyz"), 7)
    return "".join(letters)


WORDS = [spelt(number) for number in range(len(SUBJECTS) * WORDS_PER_SUBJECT)]


def word_vectors(seed=0):
    """Return a vector for an unknown word, and then one for each word, near its subject's."""
    random = np.random.default_rng(seed)
    centres = np.repeat(np.eye(DIMENSIONS)[: len(SUBJECTS)], WORDS_PER_SUBJECT, axis=0)
    known = 2.5 * centres + random.normal(size=centres.shape)
    return np.vstack([np.ones(DIMENSIONS), known]).astype(np.float32)


def write_encoder(folder, seed=0):
    """Write an encoder that looks each word's vector up."""
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])],
        "toy",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["rows", "tokens"])],
        [helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(word_vectors(seed), "table")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    (folder / "onnx" / "model.onnx").write_bytes(model.SerializeToString())
    vocabulary = {word: number for number, word in enumerate(["[UNK]", *WORDS])}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def vector_of(text):
    """Return a text's vector, worked out without the encoder."""
    mean = word_vectors()[[1 + WORDS.index(word) for word in text.split()]].mean(axis=0)
    return mean / np.linalg.norm(mean)


def texts(per_class, seed=0):
    """Return so many texts of five words on each subject. Few words recur."""
    random = np.random.default_rng(seed)
    subjects = random.permutation(np.repeat(np.arange(len(SUBJECTS)), per_class))
    drawn = random.integers(WORDS_PER_SUBJECT, size=(len(subjects), 5))
    numbers = subjects[:, None] * WORDS_PER_SUBJECT + drawn
    return pl.DataFrame(
        {
            "note": [" ".join(WORDS[number] for number in row) for row in numbers],
            "subject": [SUBJECTS[subject] for subject in subjects],
        }
    )
