"""Run a sentence encoder, which turns each text into a vector of unit length."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path

import numpy as np

from minrisk.base.arrays import Array, Floats
from minrisk.base.errors import MinriskError
from minrisk.base.runtime.engine import LARGE_JOB
from minrisk.base.runtime.threads import map_job
from minrisk.data.tables.columns import as_strings
from minrisk.data.tables.table import Column
from minrisk.models.meaning.encoder_files import (
    TOKENIZER,
    Encoder,
    check_files,
    files_in,
    first_line,
    folder_of,
)

# The covariance of longer vectors than this would take over 130 MB.
MOST_DIMENSIONS = 4096
# An encoder remembers its latest vectors in this many bytes: 350,000 of the default encoder's.
_REMEMBERED_BYTES = 2**28
# Half precision is far finer than an encoder's own noise, and doubles what can be remembered.
_PRECISION = np.dtype(np.float16)
# No token has more characters than this, so the rest of a long text need not be split.
_LONGEST_TOKEN = 100
# A thread takes this many texts at a time, which is some tenths of a second's work.
_TEXTS_PER_PIECE = 32
# A process keeps this many encoders loaded.
_LOADED_ENCODERS = 2
# ONNX Runtime prints only fatal errors at this level. The others reach the user as ours.
_FATAL_ONLY = 4


class Embedder:
    """A loaded encoder. It remembers its latest vectors, so all folds of a test share them.

    Attributes:
        dimensions: The length of a vector.
    """

    def __init__(self, encoder: Encoder, folder: Path) -> None:
        """Load the encoder from the folder, and try it on one text."""
        # ONNX Runtime would otherwise report its use to its makers.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        self._encoder = encoder
        self._remembered: OrderedDict[bytes, bytes] = OrderedDict()
        self._lock = threading.Lock()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Our threads take whole texts.
        options.log_severity_level = _FATAL_ONLY
        try:
            tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
            tokenizer.padding = None
            tokenizer.truncation = Truncation(max_length=encoder.max_tokens)
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(
                folder / encoder.weights, options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's errors have no base class of their own.
            raise self._failure(first_line(error)) from error
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        self.dimensions = len(self._run("a"))
        if self.dimensions > MOST_DIMENSIONS:
            raise self._failure(f"its vectors have over {MOST_DIMENSIONS:,} dimensions")

    @property
    def capacity(self) -> int:
        """The number of vectors that are remembered."""
        return _REMEMBERED_BYTES // (self.dimensions * _PRECISION.itemsize)

    def of_column(self, column: Column) -> Floats:
        """Return the vectors [rows, dimensions] of a text column. A blank text has zeros."""
        texts = as_strings(column).compact()
        vectors = self.of_texts((*texts.levels, ""))  # The last is for a gap, whose code is -1.
        return np.asarray(vectors[texts.codes], np.float64)

    def of_texts(self, texts: Sequence[str], on_text: Callable[[], None] = lambda: None) -> Array:
        """Return the vectors [texts, dimensions], and call `on_text` as each one is done."""
        vectors = np.zeros((len(texts), self.dimensions), _PRECISION)
        new = []
        for position, text in enumerate(texts):
            if not text.strip():
                on_text()
            elif known := self._recalled(text):
                vectors[position] = np.frombuffer(known, _PRECISION)
                on_text()
            else:
                new.append(position)

        def embed(positions: list[int]) -> list[Array]:
            return [self._run(texts[position]) for position in positions]

        pieces = [new[k : k + _TEXTS_PER_PIECE] for k in range(0, len(new), _TEXTS_PER_PIECE)]
        for positions, embedded in zip(pieces, map_job(embed, pieces, LARGE_JOB)):
            for position, vector in zip(positions, embedded):
                vectors[position] = vector
                self._remember(texts[position], vector)
                on_text()
        return vectors

    def _recalled(self, text: str) -> bytes | None:
        """Return the bytes of the text's vector, if that is remembered."""
        key = _digest(text)
        with self._lock:
            if key in self._remembered:
                self._remembered.move_to_end(key)
            return self._remembered.get(key)

    def _remember(self, text: str, vector: Array) -> None:
        """Keep the text's vector, in place of the one that was used longest ago if need be."""
        with self._lock:
            self._remembered[_digest(text)] = vector.tobytes()
            if len(self._remembered) > self.capacity:
                self._remembered.popitem(last=False)

    def _run(self, text: str) -> Array:
        """Return one text's vector, [dimensions].

        Each text runs alone. A quantised model scales its numbers by the largest in the batch, so
        in a batch one row would change another's probabilities.
        """
        start = text[: self._encoder.max_tokens * _LONGEST_TOKEN]
        # The tokenizer refuses half a surrogate pair, which a Python string may hold.
        ids = np.array([self._tokenizer.encode(start.encode(errors="replace").decode()).ids], "i8")
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(ids.size, dtype=ids.dtype)[None],
        }
        given = {name: inputs[name] for name in self._inputs if name in inputs}
        try:
            (output,) = self._session.run([self._output], given)
        except Exception as error:  # ONNX Runtime's errors have no base class of their own.
            raise self._failure(first_line(error)) from error
        if output.ndim not in (2, 3) or not np.isfinite(output).all():
            raise self._failure("its output is not a vector of finite numbers")
        by_token = np.atleast_2d(output[0]).astype(np.float64)
        pooled = {"mean": by_token.mean(axis=0), "first": by_token[0], "last": by_token[-1]}
        vector = pooled[self._encoder.pooling]
        return np.asarray(vector / (np.linalg.norm(vector) or 1.0), _PRECISION)

    def _failure(self, cause: str) -> MinriskError:
        """Return the error for an encoder that cannot be loaded or run."""
        return MinriskError(
            f"The encoder {self._encoder.name!r} does not run ({cause}). Restore its files, or "
            "name a sentence encoder with ONNX weights."
        )


def embedder_of(encoder: Encoder) -> Embedder:
    """Return the loaded encoder, or refuse one that is missing or has changed."""
    folder = folder_of(encoder)
    states = (path.stat() for path in files_in(folder, encoder.weights))
    stamps = tuple((each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in states)
    with _loading:
        return _loaded(encoder, folder, stamps)


_loading = threading.Lock()


@lru_cache(_LOADED_ENCODERS)
def _loaded(encoder: Encoder, folder: Path, _stamps: object) -> Embedder:
    """Check and load the encoder. The stamps of its files make a changed one load again."""
    check_files(encoder, folder)
    return Embedder(encoder, folder)


def _digest(text: str) -> bytes:
    """Return the key of a text's vector, so that no text stays in memory."""
    return blake2b(text.encode(errors="replace"), digest_size=16).digest()
