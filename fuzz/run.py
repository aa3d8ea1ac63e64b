"""Fuzz one of our parsers: python fuzz/run.py table|arff|model|problem|mail [libFuzzer flags].

Needs `pip install atheris`. It runs for 3 minutes, and keeps its inputs in build/fuzz.
Any error but `MinriskError`, 10 s on one input, or 2 GB of memory stops it and saves the input.
"""

import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["minrisk"], exclude=["minrisk.models.kernels"]):
    from targets import TARGETS

    from minrisk import MinriskError

if __name__ == "__main__":
    if sys.argv[1:2] not in [[name] for name in TARGETS]:
        sys.exit(__doc__)
    check, seeds = TARGETS[sys.argv[1]]
    corpus = Path("build", "fuzz", sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder, "input")
        for number, seed in enumerate(seeds(scratch)):
            (corpus / f"seed-{number}").write_bytes(seed)

        def try_one(data: bytes) -> None:
            with suppress(MinriskError):
                check(data, scratch)

        limits = ["-max_total_time=180", "-timeout=10", "-rss_limit_mb=2048"]
        atheris.Setup(
            [sys.argv[0], *limits, f"-artifact_prefix={corpus}-", *sys.argv[2:], str(corpus)],
            try_one,
        )
        atheris.Fuzz()
