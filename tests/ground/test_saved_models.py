"""Every released kind of model file must keep opening, whole."""

import json
from pathlib import Path

import pytest

import stemwise as sw

SAVED = sorted((Path(__file__).parents[1] / "fixtures/models").glob("*.json"))


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_a_saved_model_opens_and_saves_again_unchanged(path, tmp_path):
    sw.load(path).save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_bytes()) == json.loads(path.read_bytes())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:100], "not a stemwise model"),
        (lambda text: text.replace('"version": 1', '"version": 99'), "Upgrade"),
        (lambda text: text.replace('"equation_profile"', '"os.system"'), "damaged"),
        (lambda text: text.replace("dbh*X^b1", "__import__('os')"), "damaged"),
        (lambda text: "[" * 100_000, "not a stemwise model"),
    ],
)
def test_a_damaged_file_is_refused(change, message, tmp_path):
    path = tmp_path / "model.json"
    sw.taper_equation("ormerod_1973", b1=1).save(path)
    path.write_text(change(path.read_text()))
    with pytest.raises(sw.StemwiseError, match=message):
        sw.load(path)
