from functools import cache

import pytest

import stemwise as sw

# Enough training to give a stem; accuracy is tested where each learner is.
QUICK = {
    "adam_net": {"epochs": 30},
    "two_phase_net": {"epochs": 30},
    "lm_net": {"epochs": 15},
    "catboost": {"iterations": 60, "depth": 4, "learning_rate": 0.2},
    "genetic_programming": {"generations": 3, "population": 100},
}


@pytest.fixture(scope="session")
def stems():
    return sw.example_stems(60)


@pytest.fixture(scope="session")
def fitted(stems):
    return cache(lambda name: sw.fit_taper(stems, name, **QUICK.get(name, {})))
