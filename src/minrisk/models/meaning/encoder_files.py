"""Find a sentence encoder's files: in a folder, in the hub's cache, or by a download.

Only `find_encoder` downloads, because the user has just asked it for an encoder. The encoder that a
model file names is only looked for on this machine, so opening a file never causes a download.
"""

import hashlib
import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec

from minrisk.base.errors import MinriskError, quote
from minrisk.base.extras import require_extra
from minrisk.base.messages import refusal

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2@751bff37182d3f1213fa05d7196b954e230abad9"
# This environment variable names a folder that is searched before a model file's own place.
FOLDER_VARIABLE = "MINRISK_ENCODER"
TOKENIZER = "tokenizer.json"

WeightsFile = Literal[
    "onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx"
]
"""Where an encoder may have its weights, by preference. Quantised ones run twice as fast."""
Pooling = Literal["mean", "first", "last"]

_LIBRARIES = ("huggingface_hub", "onnxruntime", "tokenizers")
_POOLING_SETTINGS = "1_Pooling/config.json"
_TOKENIZER_SETTINGS = "tokenizer_config.json"
# A large model has its tensors in a second file, whose name has this ending.
_TENSORS_ENDING = "_data"
# A text is cut after this many tokens. The default encoder was published with this limit.
_MOST_TOKENS = 256
# The name of a model on the hub, and the commit that a model file gives with it.
_HUB_NAME = r"\w[\w.-]*/\w[\w.-]*"
_COMMIT = r"[0-9a-f]{40}"

Meaning = bool | str | os.PathLike[str] | None
"""What a user gives for `meaning`: whether to use the default encoder, or a name or a folder."""


class Encoder(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Which sentence encoder a model uses, and how a text becomes its vector.

    The fields are the model file's format: see docs/model-file.md before changing one.

    Attributes:
        name: The model's name on the hub, or the full path of its folder.
        revision: Its commit on the hub, or None for a folder.
        checksum: The SHA-256 of the weights and then the tokenizer, as one run of bytes.
        weights: The file of the weights.
        pooling: Which of the tokens' vectors make the text's.
        max_tokens: A text is cut after this many tokens.
    """

    name: str
    revision: str | None
    checksum: str
    weights: WeightsFile
    pooling: Pooling
    max_tokens: Annotated[int, msgspec.Meta(ge=1, le=_MOST_TOKENS)]

    def __post_init__(self) -> None:
        """Refuse a name that is not safe in a path of the cache, or in a suggested command."""
        if self.revision is None:
            return
        if not re.fullmatch(f"{_HUB_NAME}@{_COMMIT}", f"{self.name}@{self.revision}"):
            raise ValueError("the encoder's name or revision is none of the hub's")


def find_encoder(meaning: Meaning | Encoder) -> Encoder | None:
    """Return the encoder that a user asks for, if any. One from the hub is downloaded once."""
    if isinstance(meaning, Encoder):
        return meaning
    if not is_asked_for(meaning):
        return None
    _require_extra()
    given = DEFAULT_ENCODER if meaning is True else os.fspath(meaning)  # type: ignore[arg-type]
    folder = Path(given).expanduser()
    if folder.is_dir():
        return _described(folder, str(folder.resolve()), revision=None)
    name, _, revision = given.partition("@")
    if not isinstance(meaning, bool | str) or not re.fullmatch(_HUB_NAME, name):
        raise MinriskError(
            f"The encoder {given!r} is neither a folder nor a model on the Hugging Face "
            "hub. Give a folder that exists, or a name such as 'Xenova/all-MiniLM-L6-v2'."
        )
    revision = revision or "main"
    snapshot = _cached(name, revision) or _downloaded(name, revision)
    return _described(snapshot, name, revision=snapshot.name)


def is_asked_for(meaning: object) -> bool:
    """Return whether a user's `meaning` asks for an encoder, and refuse a wrong value."""
    if meaning is None or meaning is False:
        return False
    if meaning is True or (meaning and isinstance(meaning, str | os.PathLike | Encoder)):
        return True
    raise MinriskError(
        f"meaning is {quote(meaning)}. Give True, the name of an encoder, or its folder."
    )


def folder_of(encoder: Encoder) -> Path:
    """Return the folder on this machine that should hold the encoder. Nothing is downloaded."""
    _require_extra()
    places = [Path(given)] if (given := os.environ.get(FOLDER_VARIABLE)) else []
    if encoder.revision is None:
        places.append(Path(encoder.name))
    elif snapshot := _cached(encoder.name, encoder.revision):
        places.append(snapshot)
    for folder in places:
        if all(path.is_file() for path in files_in(folder, encoder.weights)):
            return folder
    raise MinriskError(
        f"The model needs the encoder {encoder.name!r}, which is not on this machine. "
        + _how_to_get(encoder)
    )


def check_files(encoder: Encoder, folder: Path) -> None:
    """Refuse a folder whose files are not those that the model was trained with."""
    if _checksum(folder, encoder.weights) != encoder.checksum:
        raise MinriskError(
            f"The encoder in {str(folder)!r} is not the one that the model was trained with, as "
            f"its checksum differs. {_how_to_get(encoder, again=True)} Or train the model again."
        )


def files_in(folder: Path, weights: str) -> list[Path]:
    """Return the files that decide a text's vector: the weights, and then the tokenizer."""
    tensors = folder / (weights + _TENSORS_ENDING)
    return [folder / weights, *([tensors] if tensors.is_file() else []), folder / TOKENIZER]


def _how_to_get(encoder: Encoder, *, again: bool = False) -> str:
    """Return a sentence that says how to bring the encoder to this machine."""
    by_variable = f"name a copy's folder in the environment variable {FOLDER_VARIABLE}."
    if encoder.revision is None:
        return f"Restore its folder, or {by_variable}"
    command = f"hf download {encoder.name} --revision {encoder.revision}"
    command += f' --include "{encoder.weights}*" --include "*.json"'
    if again:
        command += " --force-download"
    return f"Get it with `{command}`, or {by_variable}"


def _require_extra() -> None:
    """Refuse to go on without the libraries that run an encoder."""
    require_extra("The meaning of a text", "meaning", *_LIBRARIES)


def _weights_among(has_file: Callable[[str], bool]) -> WeightsFile | None:
    """Return the preferred file of weights, or None if there is none or no tokenizer."""
    found = filter(has_file, get_args(WeightsFile))
    return next(found, None) if has_file(TOKENIZER) else None


def _no_encoder(name: str) -> MinriskError:
    """Return the error for a folder or a hub model that lacks an encoder's files."""
    return MinriskError(
        f"{name!r} has no encoder that can be used. Name one that has {TOKENIZER}, and ONNX "
        "weights in onnx/model.onnx or model.onnx."
    )


def _cached(name: str, revision: str) -> Path | None:
    """Return the folder of the hub's cache that has this encoder whole, if there is one."""
    from huggingface_hub import try_to_load_from_cache

    tokenizer = try_to_load_from_cache(name, TOKENIZER, revision=revision)
    if not isinstance(tokenizer, str):
        return None
    folder = Path(tokenizer).parent
    return folder if _weights_among(lambda file: (folder / file).is_file()) else None


def _downloaded(name: str, revision: str) -> Path:
    """Download the encoder to the hub's cache, with a progress bar, and return its folder."""
    from huggingface_hub import hf_hub_download, list_repo_files
    from huggingface_hub.utils.tqdm import tqdm

    class ShownBar(tqdm):
        """The hub's bar, which by itself would not show where standard error is not a terminal."""

        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": False})  # type: ignore[no-untyped-call]

    try:
        offered = set(list_repo_files(name, revision=revision))
        weights = _weights_among(offered.__contains__)
        if weights is None:
            raise _no_encoder(name)
        # The weights come last, so a download that broke off never looks whole.
        wanted = _POOLING_SETTINGS, _TOKENIZER_SETTINGS, TOKENIZER, weights + _TENSORS_ENDING
        for file in filter(offered.__contains__, wanted):
            hf_hub_download(name, file, revision=revision, tqdm_class=ShownBar)
        path = hf_hub_download(name, weights, revision=revision, tqdm_class=ShownBar)
    except MinriskError:
        raise
    except Exception as error:  # The client's errors and its HTTP library's share no other base.
        raise refusal(
            "The encoder {name!r} cannot be downloaded ({cause}). Check its name and the "
            "connection to the Hugging Face hub, or give the folder of a copy.",
            name=name,
            cause=first_line(error),
        ) from error
    return Path(path.removesuffix(str(Path(weights))))


def first_line(error: Exception) -> str:
    """Return the start of a library's error, to quote as the cause of ours."""
    return str(error).strip().partition("\n")[0].rstrip(".")[:200] or type(error).__name__


def _described(folder: Path, name: str, revision: str | None) -> Encoder:
    """Return the description of the encoder in the folder."""
    weights = _weights_among(lambda file: (folder / file).is_file())
    if weights is None:
        raise _no_encoder(name)
    modes = _settings(folder / _POOLING_SETTINGS)
    pooling: Pooling = "mean"
    if modes.get("pooling_mode_cls_token"):
        pooling = "first"
    elif modes.get("pooling_mode_lasttoken"):
        pooling = "last"
    limit = _settings(folder / _TOKENIZER_SETTINGS).get("model_max_length")
    return Encoder(
        name=name,
        revision=revision,
        checksum=_checksum(folder, weights),
        weights=weights,
        pooling=pooling,
        max_tokens=limit if isinstance(limit, int) and 0 < limit < _MOST_TOKENS else _MOST_TOKENS,
    )


def _settings(path: Path) -> dict[str, Any]:
    """Return the settings in a JSON file, or none if the encoder has no such file."""
    if not path.is_file():
        return {}
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise MinriskError(
            f"Cannot read {path} ({first_line(error)}). Restore the encoder's files."
        ) from None


def _checksum(folder: Path, weights: str) -> str:
    """Return the SHA-256 of the encoder's files, as one run of bytes."""
    digest = hashlib.sha256()
    for path in files_in(folder, weights):
        try:
            with path.open("rb") as stream:
                hashlib.file_digest(stream, lambda: digest)
        except OSError as error:
            raise MinriskError(f"Cannot read {path}: {error.strerror}. Check the file.") from None
    return digest.hexdigest()
