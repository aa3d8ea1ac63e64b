"""Collect garbage less often in a short-lived process."""

import atexit
import gc

# Python's own threshold is 700, but importing makes many objects and no garbage.
_ALLOCATIONS_PER_COLLECTION = 100_000


def reduce_garbage_collection() -> None:
    """Make collections rare, and skip the search for cycles when the process exits."""
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)
