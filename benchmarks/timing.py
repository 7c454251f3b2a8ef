"""Side-by-side timing, and tables to print it in."""

import statistics
import time


def medians(contenders, *, rounds=9, calls=1, fresh=None):
    """Median seconds per call for each named function, taking turns so that noise hits all alike.

    With `fresh`, each timed call gets a new input from it, made outside the timing.
    The first round warms up and is not counted.
    """
    samples = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, function in contenders.items():
            arguments = [(fresh(),) if fresh else () for _ in range(calls)]
            start = time.perf_counter()
            for each in arguments:
                function(*each)
            samples[name].append((time.perf_counter() - start) / calls)
            # Or the next contender would be charged for freeing this input.
            del each
    return {name: statistics.median(times[1:]) for name, times in samples.items()}


def duration(seconds):
    for scale, unit in ((1, "s"), (1e-3, "ms")):
        if seconds >= 0.9995 * scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds / 1e-6:.3g} µs"


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
