"""Exported Python, C and R, run for real against the library."""

import ctypes
import json
import math
import runpy
import shutil
import subprocess

import pytest

import stemwise as sw

LEFT_OUT = ("catboost",)


def required(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def as_python(model, folder):
    sw.export_model(model, folder / "model.py")
    return runpy.run_path(folder / "model.py")


def as_c(model, folder):
    sw.export_model(model, folder / "model.c")
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    subprocess.run([required("gcc"), *strict, "model.c", "-o", "model.so", "-lm"], cwd=folder, check=True)
    library = ctypes.CDLL(folder / "model.so")

    def call(function, *row):
        function = getattr(library, function)
        function.restype = ctypes.c_double
        return function(*(value.encode() if isinstance(value, str) else ctypes.c_double(value) for value in row))

    return call


def r_vector(values):
    texts = (json.dumps(value).replace("Infinity", "Inf") for value in values)
    return f"c({', '.join(texts)})"


def run_r(script, folder):
    (folder / "run.R").write_text(script)
    return subprocess.run([required("Rscript"), "--vanilla", "run.R"], cwd=folder, capture_output=True, text=True)


def test_python_agrees_with_the_library(cases, name, tmp_path):
    functions = as_python(cases[name].model, tmp_path)
    for call in cases[name].calls:
        call.check([functions[call.function](*row) for row in call.rows])


def test_c_agrees_with_the_library(cases, name, tmp_path):
    run = as_c(cases[name].model, tmp_path)
    for call in cases[name].calls:
        call.check([run(call.function, *row) for row in call.rows])


@pytest.fixture(scope="module")
def r_answers(cases, tmp_path_factory):
    """All models are sourced before any is called, so they must not share constants."""
    folder, sources, calls = tmp_path_factory.mktemp("r"), ["invisible(compiler::enableJIT(0))"], {}
    for name in cases.keys() - set(LEFT_OUT):
        sw.export_model(cases[name].model, folder / f"{name}.R")
        sources.append(f'source("{name}.R")')
        for call in cases[name].calls:
            sources.append(f"{name}.{call.function} <- {call.function}")
            arguments = ",\n".join(map(r_vector, call.arguments.values()))
            calls[name, call.function] = f'cat(sprintf("%.17g", {name}.{call.function}({arguments})), "\\n")'
    result = run_r("\n".join([*sources, *calls.values()]), folder)
    assert (result.returncode, result.stderr) == (0, "")
    return {key: list(map(float, line.split())) for key, line in zip(calls, result.stdout.splitlines(), strict=True)}


def test_r_agrees_with_the_library(cases, name, r_answers):
    for call in cases[name].calls:
        call.check(r_answers[name, call.function])


def test_python_has_defaults_and_flags_extrapolation(cases, tmp_path):
    model = cases["auto"].model
    functions, species = as_python(model, tmp_path), model.species[1]
    dbh, height = (sum(span) / 2 for span in (model.shape.extents[1].dbh, model.shape.extents[1].height))
    assert functions["volume"](dbh, height, species=species) == pytest.approx(model.volume(dbh, height, species))
    assert [functions["in_range"](size, height, species) for size in (dbh, 300)] == [1, 0]


def test_an_unknown_species_never_gets_a_number(cases, tmp_path):
    model = cases["kozak_2004"].model
    with pytest.raises(ValueError, match="'10' is not one of"):
        as_python(model, tmp_path)["diameter"](2, 25, 20, "10")
    assert math.isnan(as_c(model, tmp_path)("diameter", 2, 25, 20, "10"))
    sw.export_model(model, tmp_path / "model.R")
    assert "'10' is not one of" in run_r('source("model.R"); diameter(2, 25, 20, "10")', tmp_path).stderr
