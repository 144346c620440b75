"""Timing and reporting, shared by the benchmarks.

A benchmark is a module with ``run(toy)``. ``toy=True`` shrinks it to a few seconds, so that the
tests can keep it working.
"""

import os
import time
import tracemalloc
from pathlib import Path


def timed(call, repeat=3, patience=3.0):
    """The shortest time of up to ``repeat`` calls (fewer if slow), and the last result."""
    times = []
    while len(times) < repeat and sum(times) < patience:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def peak_bytes(call):
    """The most memory that Python and NumPy held during the call, beyond what they held before."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def real_file(name):
    """The path of a real file under ``XR_REGIMES_DATA_DIR``, or None after saying it is absent."""
    path = Path(os.environ.get("XR_REGIMES_DATA_DIR", ""), name)
    if path.exists():
        return path
    print(f"(left out: {name} is not under XR_REGIMES_DATA_DIR)")
    return None


def heading(title):
    print(f"\n## {title}", flush=True)


def report(job, ours, peer=None, *, against="", target=None, note=""):
    """One line: our time, the peer's, the speed-up and whether it meets ``target``."""
    line = f"{job:<52} {ours:8.3f} s"
    if peer is not None:
        line += f" | {against} {peer:.3f} s | {peer / ours:.1f}x"
        if target is not None:
            line += f" (target {target}x: {'met' if peer / ours >= target else 'MISSED'})"
    print(f"{line} | {note}" if note else line, flush=True)
