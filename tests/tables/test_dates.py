import polars as pl
import pytest

import stemwise as sw


@pytest.mark.parametrize("pattern", ["{}/10/2018", "{}-Oct-18", "{}:30", "{}-5.5"])
def test_a_shared_month_or_end_of_a_range_is_not_a_unit(pattern):
    table = sw.read_table(pl.DataFrame({"when": [pattern.format(day) for day in range(1, 5)]}))
    assert not table.is_numeric("when")
