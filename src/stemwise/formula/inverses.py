"""Solving an expression for a symbol that occurs in it once."""

from collections.abc import Collection

from stemwise.formula.expression import Expr, apply


def isolate(node: Expr, value: Expr, name: str) -> Expr | None:
    """What `name` equals if `node` equals `value`, taking positive roots. None if that cannot be worked out."""
    while node.op != "symbol":
        if (undone := undo(node, value, {name})) is None:
            return None
        node, value = undone
    return value


def undo(node: Expr, value: Expr, unknowns: Collection[str]) -> tuple[Expr, Expr] | None:
    """If `node` equals `value` and one argument alone holds unknowns: that argument, and what it equals."""
    holders = [index for index, arg in enumerate(node.args) if not arg.symbols.isdisjoint(unknowns)]
    if len(holders) != 1:
        return None
    (side,) = holders
    inner, other = node.args[side], node.args[side - 1]
    match node.op:
        case "add":
            return inner, value - other
        case "subtract":
            return inner, other - value if side else value + other
        case "multiply":
            return inner, value / other
        case "divide":
            return inner, other / value if side else value * other
        case "power":
            return inner, apply("log", value) / apply("log", other) if side else value ** (1 / other)
        case "negative":
            return inner, -value
        case "sqrt":
            return inner, value**2
        case "exp":
            return inner, apply("log", value)
        case "log":
            return inner, apply("exp", value)
    return None
