"""The height-diameter curves, each declared once.

`dbh` and `dominant_dbh` are in cm; the result, `breast_height` and `dominant_height` in m; `stocking` in stems/ha and
`basal_area` in m2/ha. Keyword-only arguments are coefficients.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stemwise.formula.equation import Formula

STAND_INPUTS = ("dominant_height", "dominant_dbh", "stocking", "basal_area")


@dataclass(frozen=True)
class HeightCurve:
    name: str
    formula: Formula
    summary: str

    @property
    def is_generalized(self) -> bool:
        """Whether it takes stand variables as well as the tree's diameter."""
        return any(name in STAND_INPUTS for name in self.formula.inputs)


CURVES: dict[str, HeightCurve] = {}


def _curve(function: Callable[..., Any]) -> Callable[..., Any]:
    CURVES[function.__name__] = HeightCurve(function.__name__, Formula.declared(function), function.__doc__ or "")
    return function


@_curve
def meyer(dbh: Any, *, b1: Any, b2: Any) -> Any:
    """Rises from 0 to the asymptote `b1`, with no inflection."""
    return b1 * (1 - np.exp(-b2 * dbh))


@_curve
def burkhart(dbh: Any, *, b1: Any, b2: Any) -> Any:
    """Log height falls in line with 1/dbh."""
    return b1 * np.exp(b2 / dbh)


@_curve
def monomolecular(dbh: Any, *, b1: Any, b2: Any, b3: Any) -> Any:
    """Meyer's curve with a free intercept."""
    return b1 * (1 - b2 * np.exp(-b3 * dbh))


@_curve
def mitscherlich(dbh: Any, *, b1: Any, b2: Any, b3: Any) -> Any:
    """The monomolecular curve in other coefficients."""
    return b1 - b2 * b3**dbh


@_curve
def gompertz(dbh: Any, *, b1: Any, b2: Any, b3: Any) -> Any:
    """S-shaped, steepest at 37% of the asymptote."""
    return b1 * np.exp(-b2 * np.exp(-b3 * dbh))


@_curve
def logistic(dbh: Any, *, b1: Any, b2: Any, b3: Any) -> Any:
    """S-shaped, steepest at half the asymptote, where dbh is `b2`."""
    return b1 / (1 + np.exp((b2 - dbh) / b3))


@_curve
def chapman_richards(dbh: Any, *, b1: Any, b2: Any, b3: Any) -> Any:
    """Meyer's curve raised to a power."""
    return b1 * (1 - np.exp(-b2 * dbh)) ** b3


@_curve
def bailey_3(dbh: Any, *, b1: Any, b2: Any, b3: Any) -> Any:
    """The Weibull form."""
    return b1 * (1 - np.exp(-b2 * dbh**b3))


@_curve
def von_bertalanffy(dbh: Any, *, b1: Any, b2: Any, b3: Any, b4: Any) -> Any:
    """Richards' curve in other coefficients."""
    return (b1 ** (1 - b4) - b2 * np.exp(-b3 * dbh)) ** (1 / (1 - b4))


@_curve
def bailey_4(dbh: Any, *, b1: Any, b2: Any, b3: Any, b4: Any) -> Any:
    """The Weibull form with a free intercept."""
    return b1 * (1 - b2 * np.exp(-b3 * dbh**b4))


@_curve
def zeide(dbh: Any, *, b1: Any, b2: Any, b3: Any, b4: Any) -> Any:
    """Gompertz's curve on a power of dbh."""
    return b1 * np.exp(-b2 * np.exp(-b3 * dbh**b4))


@_curve
def richards(dbh: Any, *, b1: Any, b2: Any, b3: Any, b4: Any) -> Any:
    """Chapman-Richards with a free intercept."""
    return b1 * (1 - b2 * np.exp(-b3 * dbh)) ** b4


GALM_CURVES = tuple(CURVES)  # the twelve of the GALM study, none of which starts from breast height


@_curve
def naslund(dbh: Any, breast_height: Any, *, b1: Any, b2: Any) -> Any:
    """The Nordic standard, from breast height."""
    return breast_height + dbh**2 / (b1 + b2 * dbh) ** 2


@_curve
def curtis(dbh: Any, breast_height: Any, *, b1: Any, b2: Any) -> Any:
    """A power of dbh/(1 + dbh), from breast height."""
    return breast_height + b1 * (dbh / (1 + dbh)) ** b2


@_curve
def wykoff(dbh: Any, breast_height: Any, *, b1: Any, b2: Any) -> Any:
    """Log height above breast height falls in line with 1/(dbh + 1)."""
    return breast_height + np.exp(b1 + b2 / (dbh + 1))


@_curve
def korf(dbh: Any, breast_height: Any, *, b1: Any, b2: Any, b3: Any) -> Any:
    """Burkhart's curve with a free power, from breast height."""
    return breast_height + b1 * np.exp(-b2 * dbh**-b3)


@_curve
def prodan(dbh: Any, breast_height: Any, *, b1: Any, b2: Any, b3: Any) -> Any:
    """A ratio of quadratics that contains Naslund and Michaelis-Menten."""
    return breast_height + dbh**2 / (b1 + b2 * dbh + b3 * dbh**2)


@_curve
def michaelis_menten(dbh: Any, breast_height: Any, *, b1: Any, b2: Any) -> Any:
    """A hyperbola from breast height, halfway up where dbh is `b2`."""
    return breast_height + b1 * dbh / (b2 + dbh)


@_curve
def power(dbh: Any, breast_height: Any, *, b1: Any, b2: Any) -> Any:
    """A power of dbh from breast height, which never levels off."""
    return breast_height + b1 * dbh**b2


@_curve
def canadas_1999(dbh: Any, breast_height: Any, dominant_height: Any, dominant_dbh: Any, *, b1: Any) -> Any:
    """Naslund's curve through each plot's dominant tree."""
    return breast_height + (b1 * (1 / dbh - 1 / dominant_dbh) + (dominant_height - breast_height) ** -0.5) ** -2


@_curve
def gaffrey_1988(dbh: Any, breast_height: Any, dominant_height: Any, dominant_dbh: Any, *, b1: Any, b2: Any) -> Any:
    """An exponential through each plot's dominant tree. It needs plots of different dominant dbh."""
    exponent = b1 * (1 - dominant_dbh / dbh) + b2 * (1 / dominant_dbh - 1 / dbh)
    return breast_height + (dominant_height - breast_height) * np.exp(exponent)


@_curve
def sharma_parton_2007(
    dbh: Any, breast_height: Any, dominant_height: Any, stocking: Any, basal_area: Any,
    *, b1: Any, b2: Any, b3: Any, b4: Any, b5: Any,
) -> Any:  # fmt: skip
    """Chapman-Richards, with an asymptote from dominant height and a rate from stand density."""
    return breast_height + b1 * dominant_height**b2 * (1 - np.exp(-b3 * (stocking / basal_area) ** b4 * dbh)) ** b5
