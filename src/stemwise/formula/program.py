"""Evaluating expression graphs as NumPy batches."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from stemwise.formula.expression import OPERATIONS, Expr, walk


class Program:
    """A list of NumPy calls that computes `outputs`. Inputs broadcast, and undefined values come back as NaN.

    Whatever depends only on the symbols in `known` is computed here, once.
    """

    def __init__(self, outputs: Sequence[Expr], known: Mapping[str, Any] | None = None) -> None:
        known = known or {}
        nodes = walk(outputs)
        slot = {node: index for index, node in enumerate(nodes)}
        last_reader = {arg: node for node in nodes for arg in node.args if arg not in outputs}
        self._outputs = [slot[node] for node in outputs]
        self._inputs = {node.name: slot[node] for node in nodes if node.op == "symbol" and node.name not in known}
        self._start: list[Any] = [known.get(node.name) if node.op == "symbol" else node.value for node in nodes]
        self._steps: list[tuple[Callable[..., Any], list[int], int, list[int]]] = []
        with np.errstate(all="ignore"):
            for node in nodes:
                if not node.args:
                    continue
                operation, sources = _operation(node), [slot[arg] for arg in node.args]
                if node.symbols <= known.keys():
                    self._start[slot[node]] = operation(*(self._start[source] for source in sources))
                else:
                    spent = [slot[arg] for arg in node.args if last_reader.get(arg) is node]
                    self._steps.append((operation, sources, slot[node], spent))

    def __call__(self, values: Mapping[str, Any]) -> list[Any]:
        slots = self._start.copy()
        for name, index in self._inputs.items():
            slots[index] = values[name]
        with np.errstate(all="ignore"):
            for operation, sources, target, spent in self._steps:
                if len(sources) == 2:  # most steps, and on small arrays building a list costs as much as the step
                    slots[target] = operation(slots[sources[0]], slots[sources[1]])
                else:
                    slots[target] = operation(*[slots[source] for source in sources])
                for index in spent:  # freed at once, so that the next step reuses memory that is still in cache
                    slots[index] = None
        return [slots[index] for index in self._outputs]


def _operation(node: Expr) -> Callable[..., Any]:
    if node.op == "named":
        return _same
    if node.op in ("less", "less_equal"):  # as numbers, because a typed formula may add or negate them
        return lambda a, b: OPERATIONS[node.op](a, b) * 1.0
    return OPERATIONS[node.op]


def _same(value: Any) -> Any:
    return value
