"""What is summed: a new quantity by the recipe in CONTRIBUTING.md, and users' columns that only look like ours."""

import re
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest

import stemwise as sw
from stemwise.core.results.glossary import AMOUNTS, GLOSSARY
from stemwise.report.inventory.report import inventory_report

pytestmark = pytest.mark.filterwarnings("ignore::stemwise.core.errors.StemwiseWarning")
DBH = np.random.default_rng(0).uniform(12, 40, 24).round(1)
FIRST = pl.DataFrame({"plot": np.arange(24) // 6, "tree": np.arange(24), "visit": 2015, "dbh": DBH, "plot_area": 400})
TREES = pl.concat([FIRST, FIRST[1:].with_columns(pl.col("dbh") + 2, visit=2020)])
TREES = TREES.with_columns(height=(1.3 + 2.6 * pl.col("dbh") ** 0.62).round(1))


@pytest.fixture
def nitrogen():
    text = (Path(__file__).parents[2] / "CONTRIBUTING.md").read_text("utf-8")
    [code] = [block for block in re.findall(r"```python\n(.*?)```", text, re.S) if "add_amount" in block]
    with patch.dict(AMOUNTS), patch.dict(GLOSSARY), patch.dict(GLOSSARY["variable"].words), sw.workers(1):
        exec(code, {})
        yield


def test_one_declaration_adds_a_summed_quantity(nitrogen):
    result = sw.inventory(TREES, volume=0.45, biomass="pantropical", wood_density=0.5)
    kg = 0.003 * 0.0673 * (0.5 * TREES["dbh"] ** 2 * TREES["height"]) ** 0.976
    before, after = kg[:24].sum() * 25 / 4000, kg[24:].sum() * 25 / 4000
    total, change = (table.filter(variable="nitrogen").row(0, named=True) for table in (result.totals, result.change))
    assert total["per_ha"] == pytest.approx(after)
    assert total["model_se"] == pytest.approx(0.003 * result.totals.filter(variable="biomass")["model_se"].item())
    assert (change["change_per_ha"], change["mortality_per_ha"]) == pytest.approx((after - before, kg[0] * 25 / 4000))
    assert result.trees["nitrogen"].to_list() == pytest.approx(kg.to_list())
    assert "<td>Nitrogen</td>" in inventory_report(result)
    assert sw.to_imperial(result.by())["nitrogen_ton_per_ac"].item() == pytest.approx(after * 0.446090, rel=1e-5)
    assert sw.to_imperial(result.trees)["nitrogen_lb"][0] == pytest.approx(kg[0] * 2.204623)


@pytest.mark.parametrize("name", ["share", "stems", "use", "size", "sampling_unit", "site_index", "weight", "part"])
def test_an_input_may_have_the_name_of_a_working_column(name):
    values = 0.4 + pl.col("dbh") / 200
    trees = TREES.with_columns(values.alias(name))
    result = sw.inventory(trees, volume=f"0.00007*dbh^2*height*{name}")
    clean = sw.inventory(TREES, volume="0.00007*dbh^2*height*(0.4 + dbh/200)")
    for table, column in (("totals", "per_ha"), ("change", "growth_per_ha"), ("change", "mortality_per_ha")):
        assert getattr(result, table)[column].to_list() == pytest.approx(getattr(clean, table)[column].to_list())


@pytest.mark.parametrize("header", ["root_biomass_kg", "bgb", "bgb_kg", "biomassa_raizes", "DRYBIO_BG"])
def test_roots_are_never_reported_as_biomass_above_ground(header):
    trees = TREES.filter(visit=2015).drop("visit").with_columns((0.03 * pl.col("dbh") ** 2.4).round(0).alias(header))
    model = sw.fit_allometry(trees, header)
    assert model.quantities == (header,)
    with pytest.raises(sw.StemwiseError, match="no equation for `biomass`"):
        sw.inventory(trees.drop(header), biomass=model)
    with pytest.raises(sw.StemwiseError, match="names roots"):
        sw.inventory(trees, biomass=header)
