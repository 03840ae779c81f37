import polars as pl
import pytest


@pytest.fixture
def tidy():
    """Six simulated stems with straight sides, in two plots."""
    rows = [
        (str(tree), "A" if tree <= 3 else "B", dbh, height, h, round(dbh * (height - h) / (height - 1.3), 2))
        for tree, dbh, height in [(n, 16.0 + 2.5 * n, 17.0 + n) for n in range(1, 7)]
        for h in (0.3, 1.3, 4.0, 8.0, 12.0, 16.0)
    ]
    return pl.DataFrame(rows, schema=["tree", "plot", "dbh", "height", "h", "d"], orient="row")


@pytest.fixture
def saved(tmp_path):
    def save(content, name="sheet.csv", encoding="utf-8"):
        content = content.write_csv() if isinstance(content, pl.DataFrame) else content
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return tmp_path / name

    return save
