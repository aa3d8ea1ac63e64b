"""Write made-up loans, with numbers, categories, text and gaps: make_loans.py OUT [SEED]."""

import sys
from pathlib import Path

import numpy as np
import polars as pl

# A note is made of one phrase from each line. Later phrases are riskier.
PHRASES = [
    ["steady job", "new job", "irregular work"],
    ["large savings", "some savings", "often overdrawn"],
    ["pays early", "pays punctually", "missed payments"],
]


def make_loans(rows: int = 2000, seed: int = 0) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    duration = random.choice([6, 12, 24, 36, 48], rows)
    income = np.round(random.lognormal(10.5, 0.4, rows), -2)
    housing = random.choice(["own", "rent", "family"], rows, p=[0.5, 0.4, 0.1])
    picks = random.integers(3, size=(rows, len(PHRASES)))
    log_odds = duration / 16 - 2 * np.log(income / 36_000) + (housing == "rent")
    log_odds += 0.6 * picks.sum(axis=1) - 5.2
    bad = random.random(rows) < 1 / (1 + np.exp(-log_odds))
    income[random.random(rows) < 0.05] = np.nan
    return pl.DataFrame(
        {
            "loan_id": [f"L{number:05}" for number in range(seed * rows, (seed + 1) * rows)],
            "duration": duration,
            "income": pl.Series(income).fill_nan(None).cast(pl.Int64),
            "housing": housing,
            "note": [", ".join(line[k] for line, k in zip(PHRASES, row)) for row in picks],
            "outcome": np.where(bad, "bad", "good"),
        }
    )


if __name__ == "__main__":
    output = Path(sys.argv[1])
    output.parent.mkdir(parents=True, exist_ok=True)
    make_loans(seed=int(sys.argv[2]) if sys.argv[2:] else 0).write_csv(output)
