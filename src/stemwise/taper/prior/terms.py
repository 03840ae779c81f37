"""How the prior describes a stem: diameter over dbh is a plain solid plus a broken line, which depends on size."""

from typing import Any

import numpy as np

from stemwise.core.arrays import FloatArray
from stemwise.taper.geometry.stems import knot_shares

USUAL_DBH = 20.0  # cm
USUAL_SLENDERNESS = 0.9  # m of height for each cm of dbh
SIZE_LIMIT, SLENDERNESS_LIMIT = 1.6, 1.0  # in logarithms: far from the usual tree, form stops changing
SIZE_TERMS, LINEAR_TERMS = 6, 3
SIZE_POWER = 0.9  # of dbh, with which stems scatter
SLENDERNESS_POWER = -0.25  # about the general model, stout stems scatter more than slender ones


def _plain_stem() -> FloatArray:
    """At each knot, for a stem between a cone and a paraboloid, on a butt that swells by a quarter."""
    butt, upper = knot_shares()
    return 0.22 * (1 - butt) ** 2.2 + 0.03 * (1 - butt) + (1 - upper) ** 0.7


PLAIN_STEM = _plain_stem()


def slenderness_term(dbh: Any, height: Any) -> Any:
    return SLENDERNESS_LIMIT * np.tanh(np.log(height / dbh / USUAL_SLENDERNESS) / SLENDERNESS_LIMIT)


def size_terms(dbh: Any, height: Any) -> list[Any]:
    """1, size and slenderness, then their squares and product. Saved models depend on these."""
    size = SIZE_LIMIT * np.tanh(np.log(dbh / USUAL_DBH) / SIZE_LIMIT)
    slenderness = slenderness_term(dbh, height)
    return [1 + 0 * size, size, slenderness, size * size, size * slenderness, slenderness * slenderness]


def centring(centre: FloatArray) -> FloatArray:
    """The matrix that turns `size_terms` into those of size and slenderness less `centre`."""
    a, b = -centre
    matrix = np.eye(SIZE_TERMS)
    matrix[1:, 0] = a, b, a * a, a * b, b * b
    matrix[3:, 1:3] = [[2 * a, 0], [b, a], [0, 2 * b]]
    return matrix
