"""A table on which trees and the parts of dates both gain."""

import numpy as np
import pandas as pd


def bookings(count, seed=0, classes=2):
    """In order of time. The class goes by a wave over a map, the weekday and the notice given."""
    random = np.random.default_rng(seed)
    booked = pd.Timestamp("2020-01-01") + pd.to_timedelta(
        np.sort(random.integers(900, size=count)), "D"
    )
    notice, (east, north) = random.integers(40, size=count), random.random((2, count))
    X = pd.DataFrame({"east": east, "north": north, "booked": booked})
    X["arrives"], X["desk"] = (
        booked + pd.to_timedelta(notice, "D"),
        random.choice(list("abcd"), count),
    )
    lean = 6 * np.sin(9 * east + 7 * north * east) * np.where(X["desk"] == "a", -1, 1)
    lean += 2 * (booked.day_of_week >= 5) + 2 * (notice < 8) - 1 + random.logistic(size=count)
    return X, np.digitize(lean, [0] if classes == 2 else [-2, 2])


def awkward(X):
    """With gaps and a level that training never saw."""
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.15)
    return X.assign(desk=X["desk"].replace("d", "new"))
