"""Whether a tree's amount of 0 is real, as a leafless tree's foliage is, or stands for one that was not measured.

The values cannot tell, and an equation's total is wrong by the share of such trees if they are misread.
"""

import numpy as np

from stemwise.allometry.quantities import QUANTITY, header_quantity
from stemwise.core.arrays import FloatArray
from stemwise.core.errors import Answer, Question, require_choice
from stemwise.core.messages import Option, say
from stemwise.tables.columns.words import normalised, vocabulary, words

MEANINGS = ("real", "missing")
_TOO_FEW_TO_ASK = 0.01  # of the trees


def zeros_are_real(header: str, amounts: FloatArray, stated: str | None) -> bool:
    """As the user `stated`. Otherwise they are missing if the header rules them out, or if too few to matter."""
    if stated is not None:
        require_choice(say("meaning of 0"), stated, MEANINGS)
        return stated == "real"
    zeros, trees = int(np.sum(amounts == 0)), int(np.sum(amounts >= 0))
    if zeros <= _TOO_FEW_TO_ASK * trees or _is_of_whole_tree(header):
        return False
    raise Question(
        say("{header!r} is 0 for {count:,} of {total:,} trees.", header=header, count=zeros, total=trees),
        answers=[
            Answer(say("These are true zeros, so they count in the equation."), Option("zeros", "real")),
            Answer(say("It was not measured, so they are left out."), Option("zeros", "missing")),
        ],
    )


def _is_of_whole_tree(header: str) -> bool:
    """True of 'total_kg', but not of 'total_foliage_kg'. Nor of 'volume', which may be that of saw timber."""
    listed = vocabulary(__package__)["zeros"]
    own, whole = set(normalised(header).split("_")), set(words(listed["whole_tree"]))
    others = own - whole - set(words(listed["beside_them"])) - QUANTITY.keys()
    return bool(own & whole) and all(header_quantity(word) for word in others)
