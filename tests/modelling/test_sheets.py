"""Sheets of coefficients under the headers that foresters give them."""

import pytest

import stemwise as sw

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
