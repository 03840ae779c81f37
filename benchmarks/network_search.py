"""Successive halving against the full grid on 150 simulated stems; with `--large`, halving on all 1,380."""

import sys
import time

from harness import show, timed

import stemwise as sw


def described(result):
    winner, curve = result.table.row(0, named=True), result.search.finalists[0].network.curve
    return f"{winner['layers']}, batch {winner['batch_size']}", curve.validation.min(), winner["test_rmse"]


if __name__ == "__main__":
    sw.fit_taper(sw.example_stems(30), "adam_net", epochs=1)  # compiles, if this is the first run
    if "--large" in sys.argv:
        stems, start = sw.example_stems(), time.process_time()
        seconds, found = timed(lambda: sw.search_networks(stems))
        note = f"{time.process_time() - start:.0f} CPU s; picks {described(found)[0]}"
        show("Search 476 networks, 1,380 simulated stems", seconds, note=note)
    else:
        stems = sw.example_stems(150)
        (seconds, halved), (full_seconds, full) = (
            timed(lambda method=method: sw.search_networks(stems, method)) for method in ("halving", "full")
        )
        (pick, validation, test), (full_pick, full_validation, full_test) = described(halved), described(full)
        note = (
            f"picks {pick} against {full_pick}: {validation / full_validation:.3f} times its validation RMSE, "
            f"{test / full_test:.3f} times its test RMSE"
        )
        show("Search 476 networks, 150 simulated stems", seconds, "the full grid", full_seconds, note)
