import pickle

import openpyxl
import polars as pl
import pytest

import stemwise as sw
from stemwise.cli.app import main
from stemwise.core.blocks.kinds import Table
from stemwise.core.messages import addressing

FT3_PER_AC, FT3 = 14.29134, 35.31467  # in 1 m3/ha, and in 1 m3
CONE = sw.taper_equation("ormerod_1973", b1=1.0)
DBH = [12.0 + 7 * tree % 25 for tree in range(40)]
PLOTS = pl.DataFrame(
    {
        "plot": [tree % 4 for tree in range(40)],
        "dbh": DBH,
        "height": [None if tree % 3 == 0 else 4 * dbh**0.5 + tree % 5 / 2 for tree, dbh in enumerate(DBH)],
        "length": 50.0,
    }
)


@pytest.fixture(scope="module")
def stand():
    return sw.inventory(PLOTS, CONE, plot_area=400, area=10, top_diameter=8)


def test_every_volume_of_a_stand_table_is_converted(stand):
    metric, imperial = stand.by().row(0, named=True), sw.to_imperial(stand.by()).row(0, named=True)
    for name in ("volume", "merchantable_volume"):
        assert imperial[f"{name}_ft3_per_ac"] == pytest.approx(metric[f"{name}_per_ha"] * FT3_PER_AC)
        assert imperial[f"{name}_ft3"] == pytest.approx(metric[name] * FT3)


def test_totals_are_converted_row_by_row_and_only_once(stand):
    volume = stand.totals.filter(variable="volume").row(0, named=True)
    imperial = sw.to_imperial(stand.totals)
    row = imperial.filter(variable="volume").row(0, named=True)
    assert volume["height_se"] > 0 and row["unit"] == "ft3"
    for name in ("sampling_se", "height_se", "low"):
        assert row[name] == pytest.approx(volume[name] * FT3_PER_AC)
    assert (row["total"], row["margin_percent"]) == pytest.approx((volume["total"] * FT3, volume["margin_percent"]))
    assert imperial.filter(variable="stems")["per_ac"][0] == pytest.approx(250 / 2.471054)
    assert sw.to_imperial(pl.DataFrame(imperial.to_dict())).equals(imperial)


def test_a_users_column_is_never_converted_however_it_is_picked(stand):
    for carrying in (stand.trees, sw.fill_heights(PLOTS)):
        picked = carrying.filter(pl.col("dbh") > 20).sort("dbh").select("length", "dbh")[:1]
        assert sw.to_imperial(picked).to_dicts() == [{"length": 50, "dbh_in": pytest.approx(21 / 2.54)}]
    for made in (stand.trees.with_row_index(), stand.trees.rename({"plot": "p"}), stand.trees.fill_null(0)):
        assert sw.to_imperial(made)["length"][0] == 50
    assert sw.to_imperial(pl.DataFrame({"length": [0.3048], "length_se": [1.0]}), {"length": "m"}).row(0) == (1, 1)


@pytest.mark.filterwarnings("ignore::stemwise.StemwiseWarning")
def test_trees_kilograms_are_never_taken_for_a_stands_tonnes():
    result = sw.inventory(PLOTS, CONE, biomass="0.1*dbh^2.4", plot_area=400, area=10, ignore=["length"])
    pounds = sum(0.1 * dbh**2.4 for dbh in DBH) / 0.45359237
    by_plot = result.trees.group_by("plot").agg(pl.col("biomass").sum())
    assert sw.to_imperial(by_plot)["biomass_lb"].sum() == pytest.approx(pounds)
    assert sw.to_imperial(result.by().with_row_index())["biomass_ton"][0] == pytest.approx(pounds / 2000 * 10 / 0.16)
    for lost in (by_plot.lazy().collect(), pl.concat([result.trees] * 2)[:40]):
        with pytest.raises(sw.StemwiseError, match=r"does not know the unit of .*'biomass'"):
            sw.to_imperial(lost)
        assert sw.to_imperial(lost, like=result.trees)["biomass_lb"].sum() == pytest.approx(pounds)
    for kept in (result.by("plot").join(by_plot, "plot"), by_plot.group_by("plot").head(1)):
        assert sw.to_imperial(kept)["biomass_lb"].sum() == pytest.approx(pounds)
    assert sum(sw.to_imperial(part)["biomass_lb"][0] for part in by_plot.partition_by("plot")) == pytest.approx(pounds)


def test_a_name_with_one_unit_is_converted_in_any_frame(stand):
    trees = stand.trees.select("plot", "volume")
    for made in (pl.concat([trees, trees[:0]]), trees.lazy().collect(), pl.DataFrame(trees.to_dict())):
        assert sw.to_imperial(made)["volume_ft3"].sum() == pytest.approx(trees["volume"].sum() * FT3)
    joined = trees.join(stand.by("plot"), "plot")
    assert sw.to_imperial(joined)["dominant_height_ft"][0] == pytest.approx(joined["dominant_height"][0] / 0.3048)
    assert sw.to_imperial(trees.group_by("plot").agg(total=pl.len()))["total"].sum() == 40


def test_no_table_comes_back_partly_metric(stand):
    trees = stand.trees.select("row", "plot", "volume")
    plain = trees.lazy().collect()
    for joined in (trees.join(trees, "row", suffix="_2"), trees.join(plain, "row"), plain.join(trees, "row")):
        left, right = sw.to_imperial(joined).select("^volume.*_ft3$")
        assert left.to_list() == right.to_list()
    volume = stand.totals.filter(variable="volume").select("per_ha", "low", "total")
    for unsure in (
        volume,
        volume.lazy().collect(),
        stand.totals.join(stand.totals, how="cross"),
        trees.unpivot("volume", index="row", value_name="amount"),
        plain.unpivot("volume", index="row"),
        stand.estimates("dbh_class").pivot("variable", index="dbh_low", values="per_ha"),
    ):
        with pytest.raises(sw.StemwiseError, match="does not know the unit"):
            sw.to_imperial(unsure)
    stated = sw.to_imperial(volume.select("per_ha"), {"per_ha": "m3/ha"})
    assert stated["ft3_per_ac"][0] == pytest.approx(volume["per_ha"][0] * FT3_PER_AC)


def test_a_table_is_shown_for_its_audience(stand):
    table = Table.of(pl.DataFrame({"dbh": [25.4], "value_per_ha": [2471.054]}))
    with addressing(imperial=True, language="pt", currency="R$"):
        assert [header.partition("(")[2] for _, header, _ in table.columns] == ["in)", "R$/ac)"]
        assert table.rows() == [(False, ["10,0", "1.000"])]


def test_the_height_models_share_of_an_error_is_not_a_length(tmp_path):
    CONE.save(model := tmp_path / "model.json")
    PLOTS.write_csv(plots := tmp_path / "plots.csv")
    main(
        [
            "inventory",
            str(plots),
            f"--taper={model}",
            "--plot-area=400m2",
            "--imperial",
            "--jobs=1",
            f"--out={tmp_path}/out",
        ]
    )
    stand = sw.inventory(plots, CONE, plot_area=400, class_width=5.08)
    expected = pytest.approx(stand.totals.filter(variable="volume")["height_se"][0] * FT3_PER_AC, rel=1e-4)
    assert pl.read_csv(tmp_path / "out/totals.csv").filter(variable="volume")["height_se"][0] == expected
    headers, *rows = openpyxl.load_workbook(tmp_path / "out/inventory.xlsx")["Totals"].values
    assert next(row for row in rows if row[0].lower() == "volume")[headers.index("Height SE")] == expected


def test_predicting_in_imperial_units_leaves_prices_and_a_curves_inputs_alone(tmp_path):
    curve = sw.fit_curve("height ~ b1*dbh", {"dbh": [4.0, 8.0, 12.0, 16.0], "height": [21.0, 39.0, 61.0, 79.0]})
    pl.DataFrame({"dbh": [25.4], "height": [20.0], "price": [50.0]}).write_parquet(rows := tmp_path / "rows.parquet")
    for model, dbh in ((CONE, {"dbh_in": 10}), (curve, {"dbh": 25.4})):
        model.save(saved := tmp_path / "model.json")
        main(["predict", str(saved), str(rows), "--imperial", f"--out={tmp_path}/out.parquet"])
        assert pl.read_parquet(tmp_path / "out.parquet").select("price", *dbh).to_dicts() == [{"price": 50, **dbh}]


@pytest.mark.filterwarnings("ignore::stemwise.StemwiseWarning")
def test_a_table_from_a_worker_keeps_its_units():
    result = sw.inventory(PLOTS, CONE, plot_area=400, ignore=["length"])
    tables = [Table.of(result.totals), Table(result.trees)]
    with addressing(imperial=True):
        assert [each.rows() for each in pickle.loads(pickle.dumps(tables))] == [each.rows() for each in tables]
