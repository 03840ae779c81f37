import pytest

import stemwise as sw


@pytest.fixture(autouse=True)
def one_worker():
    with sw.workers(1):
        yield


@pytest.fixture(scope="session")
def example():
    return sw.example_specimens()
