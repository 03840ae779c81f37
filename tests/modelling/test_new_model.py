"""A taper model that is added by the recipe in CONTRIBUTING.md alone works everywhere."""

import re
from pathlib import Path

import numpy as np
import pytest

import stemwise as sw
from stemwise.core import records
from stemwise.taper.fitting import MODELS

pytestmark = pytest.mark.filterwarnings("ignore::stemwise.core.errors.StemwiseWarning")


@pytest.fixture
def recipe(monkeypatch):
    monkeypatch.setattr(records, "_KINDS", dict(records._KINDS))
    [code] = re.findall(
        r"```python\n(from dataclasses.*?)```", (Path(__file__).parents[2] / "CONTRIBUTING.md").read_text("utf-8"), re.S
    )
    exec(code, {"__name__": __name__})
    with sw.workers(1):
        yield
    del MODELS["cone"]


def test_the_toy_model_is_fitted_compared_saved_used_and_exported_or_refused(recipe, tmp_path):
    stems = sw.example_stems(20)
    ranking = sw.compare_taper(stems, ["cone", "kozak_2004"], folds=3, pool=True)
    assert ranking.table["model"].to_list() == ["kozak_2004", "cone"]
    sw.fit_taper(stems, "cone", pool=True).save(tmp_path / "cone.json")
    model = sw.load(tmp_path / "cone.json", sw.TaperModel)
    butt = 25 * model.shape.profile.butt
    assert model.volume(25, 20, bottom=1, top=10) == pytest.approx(np.pi / 40_000 * butt**2 * (19**3 - 10**3) / 1200)
    assert ranking.models["cone"].volume_interval(25, 20).estimate == pytest.approx(model.volume(25, 20))
    toy, usual = (
        sw.inventory(sw.example_plots(), each).totals.filter(variable="volume") for each in (model, ranking.best)
    )
    assert toy["per_ha"].item() == pytest.approx(usual["per_ha"].item(), rel=0.25)
    if "python" in sw.formats_for(model):
        sw.export_model(model, tmp_path / "cone.py")
        exec((tmp_path / "cone.py").read_text("utf-8"), exported := {})
        assert exported["diameter"](h=10, dbh=25, height=20) == pytest.approx(butt / 2)
    else:
        with pytest.raises(sw.StemwiseError, match="cannot be exported"):
            sw.export_model(model, tmp_path / "cone.py")
