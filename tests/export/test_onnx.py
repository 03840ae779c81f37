"""Exported ONNX, run by ONNX Runtime against the library."""

import os

import numpy as np
import pytest

import stemwise as sw

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")


def session_of(model, folder):
    sw.export_model(model, folder / "model.onnx")
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(folder / "model.onnx", options, providers=["CPUExecutionProvider"])


def run(session, output, columns):
    feed = {
        each.name: np.array(values, dtype=object if each.type == "tensor(string)" else float)
        for each, values in zip(session.get_inputs(), columns, strict=True)
    }
    return session.run([output], feed)[0]


def test_onnx_agrees_with_the_library(cases, name, tmp_path):
    session = session_of(cases[name].model, tmp_path)
    for call in cases[name].calls:
        if not call.function.startswith(("volume", "height_at")):
            call.check(run(session, call.function, call.arguments.values()))


def test_an_unknown_species_gives_nan(cases, tmp_path):
    session = session_of(cases["auto"].model, tmp_path)
    assert np.isnan(run(session, "diameter", [[2], [25], [20], ["oak"]])).all()
