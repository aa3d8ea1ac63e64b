"""Write two spreadsheets of made-up customers: past.xlsx says who left, and current.xlsx not."""

import numpy as np
import polars as pl


def make_customers(rows: int = 3000) -> None:
    random, count = np.random.default_rng(0), 2 * rows
    months, complaints = random.integers(1, 72, count), random.poisson(0.6, count)
    contract = random.choice(["monthly", "yearly"], count)
    log_odds = 1.2 * (contract == "monthly") + 0.7 * complaints - months / 20 - 1.4
    table = pl.DataFrame(
        {
            "customer": [f"C{number:05}" for number in range(count)],
            "region": random.choice(["north", "south", "west"], count),
            "contract": contract,
            "months": months,
            "complaints": complaints,
            "Monthly Charges": random.lognormal(3.5, 0.6, count).round(2),
            "left": np.where(random.logistic(size=count) < log_odds, "yes", "no"),
        }
    )
    table.head(rows).write_excel("past.xlsx")
    table.tail(rows).drop("left").write_excel("current.xlsx")


if __name__ == "__main__":
    make_customers()
