import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def forest():
    """Simulates plots of three species. `height` is given for one tree in `every`, and `truth` for all."""

    def simulate(seed=0, plots=20, trees=24, every=4):
        rng = np.random.default_rng(seed)
        plot = np.repeat(np.arange(plots), trees)
        species = rng.choice(3, len(plot), p=[0.7, 0.2, 0.1])
        dbh = np.round(22 * np.exp(rng.normal(0, 0.2, plots)[plot] + rng.normal(0, 0.35, len(plot))), 1)
        level = np.exp(rng.normal(0, 0.1, plots)[plot] + np.array([0, 0.12, -0.1])[species])
        curve = 1.3 + level * (dbh / (1.3 * np.exp(rng.normal(0, 0.15, plots))[plot] + 0.17 * dbh)) ** 2
        truth = np.round(curve + rng.normal(0, 0.15 * curve**0.75), 2)
        table = {"plot": plot.astype(str), "species": np.array(["pine", "spruce", "birch"])[species], "dbh": dbh}
        given = np.where(np.arange(len(plot)) % every == 0, truth, np.nan)
        return pl.DataFrame(table | {"height": given, "truth": truth}, nan_to_null=True)

    return simulate
