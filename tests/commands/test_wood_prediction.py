import polars as pl

import stemwise as sw
from stemwise.cli.app import main


def test_a_renamed_sheet_with_decimal_commas_is_predicted_with_points(fixtures, tmp_path):
    path = fixtures / "models" / "wood_linear.json"
    measured = sw.load(path).measured
    cells = [each.levels[0] if each.levels else "1,25" for each in measured]
    headers = ["Outra", *(each.name for each in measured[1:]), "largura"]
    (tmp_path / "new.csv").write_text(f"{';'.join(headers)}\n{';'.join(cells)};4,5\n", encoding="utf-8")
    out = tmp_path / "out.csv"
    main(["predict", str(path), str(tmp_path / "new.csv"), "--column", f"{measured[0].name}=Outra", "--out", str(out)])
    predicted = pl.read_csv(out)
    assert (predicted["largura"][0], predicted.select("^.*_predicted$").null_count().sum_horizontal()[0]) == (4.5, 0)
