"""Sheets of coefficients under the headers that foresters give them."""

import pytest

import stemwise as sw
from stemwise.ready_made.opening import open_taper

TREES = {"species": ["Pinus", "Abies"], "dbh": [20.0, 30.0], "height": [15.0, 20.0]}


@pytest.mark.parametrize("header", ["nome cientifico", "tree species", "spp", "clon", "Espécie"])
def test_the_species_go_under_any_header_that_a_tree_file_may_have(header):
    assert sw.read_trees({header: ["Pinus"], "dbh": [20]}).headers["species"] == header
    sheet = {header: ["Abies", "Pinus"], "equation": ["v ~ a*dbh^2*height"] * 2, "units": ["metric"] * 2}
    volumes = sw.tree_equation(sheet | {"a": [3e-5, 4e-5]}, "volume").predict(TREES)
    assert volumes == pytest.approx([4e-5 * 400 * 15, 3e-5 * 900 * 20])


@pytest.mark.parametrize(
    ("headers", "metric"),
    [
        (("Équation", "Unités", "Facteur de correction", "DHP max"), "métrique"),
        (("Ecuación", "Unidades", "Factor de corrección", "DN máximo"), "métrico"),
    ],
)
def test_a_french_or_mexican_sheet_has_its_factor_and_its_range(headers, metric):
    sheet = dict(zip(headers, (["v ~ a*dbh^2*height"], [metric], [1.1], [25]))) | {"a": [4e-5]}
    with pytest.warns(sw.StemwiseWarning, match="1 of 2"):
        volumes = sw.tree_equation(sheet, "volume").predict(TREES)
    assert volumes == pytest.approx([1.1 * 4e-5 * 400 * 15, 1.1 * 4e-5 * 900 * 20])


def test_comments_above_a_short_sheet_do_not_make_spaces_its_separator(tmp_path):
    lines = ["# Exported: 2022-11-06", "# Source: Jalisco", "Nombre científico,Ecuación,Corteza,Unidades,b1,DN máximo"]
    for species, b1 in (("Pinus patula", 0.74), ("Abies religiosa", 1.0), ("Quercus rugosa", 0.81)):
        lines.append(f"{species},ormerod_1973,con corteza,métrico,{b1},80")
    (path := tmp_path / "sheet.csv").write_text("\n".join(lines) + "\n", "utf-8")
    halfway = open_taper(path).diameter(11.3, dbh=30, height=21.3, species="Abies religiosa")
    assert halfway == pytest.approx(15)  # of a cone
