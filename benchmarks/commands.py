"""Every command on the simulated example: its first run after installing, and a later one."""

import os
import shlex
import tempfile

from harness import run_stemwise, show

JOBS = (
    "check simulated_stems.csv",
    "taper simulated_stems.csv --models auto,adam_net --folds 2 --out taper",
    "height simulated_plots.csv --out height",
    'fit simulated_plots.csv "height ~ a*dbh^b" --by plot',
    "wood simulated_specimens.csv --out wood",
    "predict taper/model.json height/heights.csv",
    "buck taper/model.json height/heights.csv --products example_products.csv",
    "inventory simulated_plots.csv --taper taper/model.json --products example_products.csv",
    "export taper/model.json --to xlsx --out taper.xlsx",
    "export taper/model.json --to c --out taper.c",
    "models",
    "demo",
)

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        run_stemwise("demo", "--files-only", "--out", ".")
        for place, job in enumerate(JOBS):
            os.environ["NUMBA_CACHE_DIR"] = f"{scratch}/compiled-{place}"
            cold, _ = run_stemwise(*shlex.split(job))
            warm, memory = run_stemwise(*shlex.split(job))
            show(f"`{job.split(' --out')[0]}`", warm, "its first run", cold, f"{memory:.0f} MB")
        os.chdir("/")
