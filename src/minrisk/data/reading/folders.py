"""The files of one table, and the columns that their folders' names hold."""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from minrisk.base.errors import MinriskError
from minrisk.base.notices import Notify
from minrisk.data.reading.dialect import Gaps, Piece, TableFile

_OF_THE_SYSTEM = "desktop.ini", "thumbs.db", "ehthumbs.db", "icon\r"
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def paths_in(data: object) -> list[Path]:
    """The paths in `data`: none, unless it is a path or a list of them."""
    items: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    if all(isinstance(item, str | os.PathLike) for item in items):
        return [Path(item).expanduser() for item in items]
    return []


def files_at(paths: Sequence[Path]) -> list[Path]:
    """The files at the paths. A folder or pattern gives its own by name, but no hidden ones."""
    files = []
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112, as `Path.is_dir` raises where this says no
            found = [each for each in sorted(path.rglob("*")) if _is_data(each, path)]
        elif not os.path.lexists(path) and any(sign in str(path) for sign in "*?["):
            matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
            found = [each for each in map(Path, matches) if _is_file(each)]
        else:
            found = [path]
        if not found:
            raise MinriskError(f"There is no file in or like {path}. Check the path.")
        files += found
    return files


def _is_data(path: Path, folder: Path) -> bool:
    hidden = any(part.startswith((".", "_", "~$")) for part in path.relative_to(folder).parts)
    return _is_file(path) and not hidden and path.suffix != ".minrisk"


def _is_file(path: Path) -> bool:
    return path.is_file() and path.name.lower() not in _OF_THE_SYSTEM


def with_folder_columns(file: TableFile, path: Path, given: Sequence[Path]) -> TableFile:
    """A folder such as region=north gives a column, if it lies below the paths that were given."""
    named = (each for each in path.absolute().parents[::-1] if "=" in each.name)
    below = (each for each in named if not all(p.absolute().is_relative_to(each) for p in given))
    pairs = (re.fullmatch("([^=]+)=(.*)", folder.name) for folder in below)
    values = {unquote(pair[1]): unquote(pair[2]) for pair in pairs if pair}
    columns = {n: None if v == _NO_VALUE else v for n, v in values.items() if n not in file.probe}
    if not columns:
        return file
    pieces: list[Piece] = [partial(_read, piece, columns) for piece in file.pieces]
    return replace(file, probe=_extended(file.probe, columns), pieces=pieces)


def _read(piece: Piece, columns: dict[str, str | None], gaps: Gaps, notify: Notify) -> pl.DataFrame:
    return _extended(
        piece({n: gap for n, gap in gaps.items() if n not in columns}, notify), columns
    )


def _extended(cells: pl.DataFrame, columns: dict[str, str | None]) -> pl.DataFrame:
    return cells.hstack([pl.Series(n, [v] * cells.height, pl.String) for n, v in columns.items()])
