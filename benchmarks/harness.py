"""Timing and printing shared by the benchmarks. Each one shows a ratio to a peer or baseline from the same run."""

import os
import subprocess
import sys
import time
from pathlib import Path


def field_data():
    if not (folder := os.environ.get("STEMWISE_FIELD_DATA")):
        sys.exit("This benchmark needs STEMWISE_FIELD_DATA to name a folder of field data.")
    return Path(folder)


def timed(work, repeats=1):
    """The shortest wall time of `work()` in seconds, and its result."""
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        best = min(best, time.perf_counter() - start)
    return best, result


def run(*command):
    """Wall seconds and peak memory in MB (of its largest process) of a command."""
    start = time.perf_counter()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(process.args)}")
    return time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def run_stemwise(*arguments):
    return run(sys.executable, "-m", "stemwise", *arguments)


def show(work, seconds, baseline=None, baseline_seconds=None, note=""):
    """One row of a Markdown table: work, our time, the baseline, its time, how many times as fast we are, a note."""
    against = f"{baseline} | {baseline_seconds:.3g} s | {baseline_seconds / seconds:.3g}" if baseline else " | | "
    print(f"| {work} | {seconds:.3g} s | {against} | {note} |", flush=True)
