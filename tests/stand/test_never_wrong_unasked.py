"""A simulated forest with a thinning, storeys, flags and farms, under any headers and in any order of rows."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stemwise.core.errors import Question
from stemwise.tables.asking import answered

from .asking import keywords_of, per_ha, run
from .simulated_designs import forest, random_header, totals, with_heights

pytestmark = pytest.mark.filterwarnings("ignore::stemwise.core.errors.StemwiseWarning")

TELLING = {
    "visit": ["year", "age", "round", "medição", "survey"],
    "storey": ["age", "layer", "cohort"],
    "flag": ["harvested", "in_plot", "lichen", "code"],
    "farm": ["farm", "owner", "site", "block"],
}
FLAGS = [("no", "yes"), (None, "x"), ("0", "1"), ("TRUE", "FALSE"), ("1", "2")]


def written_forest(rng, has, thinning, has_labels, flag_drops):
    """The table, the rows that the totals are of, and the answers that are true of each column."""
    headers, truths = {}, {}
    for kind in sorted(has):
        telling = [header for header in TELLING[kind] if header not in headers.values()]
        headers[kind] = rng.choice(telling).item() if rng.random() < 0.5 else random_header(rng)
    farms = ["Alder", "Mill"] if "farm" in has else ["Alder"]
    table = pl.concat(forest(rng, plots=4, trees=24).with_columns(farm=pl.lit(farm)) for farm in farms)
    usual, marked = FLAGS[rng.integers(len(FLAGS))]
    table = table.with_columns(
        tree=pl.int_range(1, pl.len() + 1).over("farm", "plot"),
        storey=pl.when(pl.col("dbh") < 20).then(25).otherwise(50),
        flag=pl.Series([marked if draw < 0.2 else usual for draw in rng.random(len(table))], dtype=pl.String),
        visit=4 if headers.get("visit") == "age" else 2015,
    )
    counted = table
    if "visit" in has:
        counted = table.filter(rng.random(len(table)) >= thinning)
        counted = counted.with_columns(
            (pl.col("dbh") + rng.uniform(0.5, 2, len(counted))).round(1), pl.col("visit") + 3
        )
        table = pl.concat([table, counted := with_heights(counted, rng)])
        truths[headers["visit"]] = {"columns": {"visit": headers["visit"]}}
    if "farm" in has:
        truths[headers["farm"]] = {"columns": {"plot": f"{headers['farm']}+plot"}}
    if "storey" in has:
        truths[headers["storey"]] = {"ignore": [headers["storey"]]}
    if "flag" in has:
        flag = headers["flag"]
        truths[flag] = {"drop": [f"{flag}={marked}"]} if flag_drops else {"ignore": [flag]}
        counted = counted.filter(pl.col("flag").ne_missing(marked)) if flag_drops else counted
    order = [["farm", "plot", "visit"], ["visit", "dbh"], ["plot", "dbh"], ["storey", "flag"], None][rng.integers(5)]
    table = table.sort(order, maintain_order=True) if order else table[rng.permutation(len(table))]
    columns = ["plot", "plot_area", "dbh", "height", *(["tree"] if has_labels else [])]
    table = table.select(*columns, **{header: kind for kind, header in headers.items()})
    return table, totals(counted, plots=4 * len(farms)), truths


@settings(max_examples=25)
@given(
    seed=st.integers(0, 10_000),
    has=st.sets(st.sampled_from(sorted(TELLING)), min_size=1),
    thinning=st.floats(0, 0.6),
    has_labels=st.booleans(),
    flag_drops=st.booleans(),
)
def test_no_total_is_wrong_unasked_and_one_round_settles_it(
    seed, has, thinning, has_labels, flag_drops, tmp_path_factory
):
    table, right, truths = written_forest(np.random.default_rng(seed), has, thinning, has_labels, flag_drops)
    folder, options = tmp_path_factory.mktemp("forest"), {}
    table.write_csv(path := folder / "plots.csv")
    try:
        result = run(path)
    except Question as asked:
        for question in asked.questions:
            true = [answer for answer in question.answers if keywords_of(answer) in truths.values()]
            assert true, str(question)
            options = answered(options, true[0].options)
        result = run(path, **options)
    assert result.totals["per_ha"][:2].to_list() == pytest.approx(right)
    result.reading_plan.save(folder / "reading.toml")
    assert per_ha(path, saved_reading=folder / "reading.toml") == pytest.approx(right)
