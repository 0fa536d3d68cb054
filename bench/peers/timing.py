"""How every Python peer is timed, and how it reports."""

import json
import statistics
import timeit
from collections.abc import Callable


def report(work: Callable[[], object], rounds: int, repeats: int = 1) -> None:
    """Prints the result of `work`, and its median time after that first call. `timeit` turns the collector off."""
    result = work()
    seconds = statistics.median(timeit.repeat(work, repeat=rounds, number=repeats)) / repeats
    print(json.dumps({"seconds": seconds, "result": result}))
