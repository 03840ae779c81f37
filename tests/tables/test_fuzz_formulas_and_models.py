"""The other two inputs from outside, typed formulas and saved models, also give a result or a StemwiseError."""

import json
import os
import random
from contextlib import suppress

import polars as pl

import stemwise as sw
from stemwise.formula.equation import Formula

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 120))
FORMULAS = ["b1*(1 - exp(-b2*x))**b3", "a + b*log(x)/sqrt(z)", "b1/(1 + exp((b2 - x)/b3))", "a*x^2 - 1e-3*z"]
PIECES = [*"()+-*/^,.~=<>[]{}'\"`#\\@%!&|:;\n\0 0é²", "**", "x", "b1", "exp", "log(", "pi", "1e999", "9**9**9", "1j"]
PIECES += ["/0", "True", "None", "lambda", " if ", "x.real", "min(", "where(", "(" * 300, "-" * 3000, "9" * 5000]
VALUES = [None, "", "x", "NaN", -1, 0, 1e308, 10**30, True, [], {}, [[]], [1.5], {"kind": "taper_model"}]


def garbled(rng):
    text = rng.choice(FORMULAS)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(PIECES) + text[at + rng.randrange(3) :]
    return text


def test_garbled_formulas():
    table = pl.DataFrame({"x": [1.0, 2, 3, 4, 5, 6], "z": [2.0, 1, 4, 3, 6, 5], "y": [1.0, 1.8, 2.4, 2.7, 2.9, 3]})
    understood = []
    for seed in range(10 * ROUNDS):
        text = garbled(random.Random(seed))
        print(seed)
        with suppress(sw.StemwiseError):
            assert set(Formula.typed(text, ["x", "z"]).inputs) <= {"x", "z"}
            understood.append(text)
    assert understood
    for text in understood[: ROUNDS // 10]:
        print(text[:80])
        with suppress(sw.StemwiseError):
            assert len(sw.fit_curve(f"y ~ {text}", table).predict(table)) == len(table)


def damage(node, rng):
    key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.85:
        damage(node[key], rng)
    elif rng.random() < 0.2:
        del node[key]
    else:
        node[key] = rng.choice([*VALUES, garbled(rng)])


def test_damaged_models(fixtures, tmp_path):
    texts, refused = [path.read_text() for path in sorted((fixtures / "models").glob("*.json"))], 0
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        document = json.loads(texts[seed % len(texts)])
        damage(document["model"] if seed % 10 else document, rng)
        text = json.dumps(document)
        (tmp_path / "model.json").write_text(text if seed % 9 else text[: rng.randrange(len(text))])
        print(seed)
        try:
            sw.load(tmp_path / "model.json").save(tmp_path / "again.json")
        except sw.StemwiseError:
            refused += 1
    assert refused > ROUNDS / 2
