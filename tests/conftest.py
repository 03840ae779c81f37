import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("stemwise", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("stemwise")


@pytest.fixture(scope="session")
def field_data():
    """The folder of real measurements, which are not part of this project."""
    if not (folder := os.environ.get("STEMWISE_FIELD_DATA")):
        pytest.skip("STEMWISE_FIELD_DATA does not name a folder of field data")
    return Path(folder)


@pytest.fixture(scope="session")
def fixtures():
    return Path(__file__).parent / "fixtures"
