"""Less garbage collection, which a short-lived process does not need."""

import atexit
import gc


def spare_the_collector() -> None:
    gc.set_threshold(100_000)  # importing makes many objects, and no garbage
    atexit.register(gc.freeze)  # nor need they be searched for cycles on the way out
