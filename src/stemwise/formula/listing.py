"""A model as functions over expression graphs and tables of constants. Every format is printed from this."""

import keyword
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stemwise.core.arrays import FloatArray
from stemwise.core.errors import OptionError
from stemwise.core.messages import say, sentences
from stemwise.core.results.glossary import GLOSSARY, Quantity
from stemwise.core.units import Size, shown
from stemwise.formula.expression import Expr, as_expr, rebuilt, symbol, walk
from stemwise.formula.vectors import every, is_finite, merged, node, sizes_of

Requirement = tuple[Expr, str]  # what must hold, and what to say if it does not
# The words of C, R and Python, and the names that exported files use themselves.
RESERVED = frozenset(keyword.kwlist).union(
    """auto case char const default do double enum extern float goto inline int long register restrict short signed
    sizeof static struct switch typedef union unsigned void volatile asm typeof bool true false errno linux unix
    function next repeat i math nan inf abs sum min max range exp log pow sqrt fabs sin cos tan asin acos atan sinh
    cosh tanh isfinite isnan signbit add power divide minimum maximum dot distance distances total least following
    running place finite finite_or_nan holds pick each out possible flare tip under start""".split()  # noqa: SIM905
)


class NotExportable(OptionError):
    """A model cannot be written in a format, or in any."""


def identifier(text: str, taken: Collection[str]) -> str:
    """A name for `text` that is valid and free in every language."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    stem = "_".join(re.findall(r"[a-z0-9]+", plain))[:40]
    stem = stem if stem[:1].isalpha() else f"x{stem}"
    name, count = stem, 1
    while name in taken or name in RESERVED:
        count += 1
        name = f"{stem}_{count}"
    return name


@dataclass(frozen=True)
class Argument:
    """A number, or one of `levels`, which stands in the graph for its place among them.

    Another label has the place `len(levels)` if the argument `takes_others`, and -1 if not. `span` is the fitted range.
    `unit` is given for a metric size, which a spreadsheet may ask for in imperial units.
    """

    name: str
    label: str
    unit: str = ""
    span: tuple[float, float] | None = None
    default: float | None = None
    example: float | None = None
    levels: tuple[str, ...] = ()
    takes_others: bool = False
    usual_level: str | None = None  # that with which a spreadsheet opens: by default the first, and "" for none

    @property
    def symbol(self) -> Any:
        return symbol(self.name)

    @property
    def other_place(self) -> int:
        return len(self.levels) if self.takes_others else -1

    @property
    def is_given(self) -> Requirement:
        if self.levels:
            return self.symbol >= 0, say("{label} is not one that was fitted", label=self.label)
        return is_finite(self.symbol), say("{label} needs a number", label=self.label)

    @property
    def described(self) -> str:
        if self.levels:
            labels = ", ".join(map(repr, self.levels[:40])) + (", ..." if len(self.levels) > 40 else "")
            text = say("{label}, spelled exactly as one of {labels}.", label=self.label, labels=labels)
            return sentences(text, say("Any other gets the pooled form.") if self.takes_others else "")
        if not self.span:
            return self.label
        low, high = (shown(each, self.unit) for each in self.span)
        return say("{label}, fitted from {low:.5g} to {high:.5g}.", label=self.label, low=low, high=high)

    def is_between(self, low: float, high: float) -> Requirement:
        limits = {"low": Size(low, self.unit), "high": Size(high, self.unit)}
        text = say("{label} must be between {low} and {high}", label=GLOSSARY[self.name].label, **limits)
        return every([self.symbol > low, self.symbol <= high]), text


@dataclass(frozen=True, eq=False)
class Function:
    """A public one has `arguments`, and gives NaN unless all that it `requires` holds."""

    name: str
    summary: str
    parameters: tuple[str, ...]
    result: Expr
    arguments: tuple[Argument, ...] = ()
    requires: tuple[Requirement, ...] = ()
    unit: str = ""

    def __call__(self, **given: Any) -> Any:
        """A call. A parameter that is not `given` is passed on under its own name."""
        args = (given.get(name, symbol(name)) for name in self.parameters)
        return node("call", *args, name=self.name, size=self.size)

    @property
    def size(self) -> int:
        return sizes_of([self.result])[self.result]

    @property
    def is_possible(self) -> Expr:
        return every(condition for condition, _ in self.requires)


@dataclass(eq=False)
class Listing:
    """`facts` are the sentences of the header. `functions` has each function after those that it calls."""

    title: str
    facts: list[str] = field(default_factory=list)
    kept_free: tuple[str, ...] = ()  # names of functions, which no argument may take
    arguments: dict[str, Argument] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)
    tables: dict[str, FloatArray] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)  # why a format cannot hold it, by the format's name
    cautions: Sequence[str] = ()

    def argument(self, name: str, label: str, **traits: Any) -> Argument:
        argument = Argument(identifier(name, {*self.names, *self.kept_free}), label, **traits)
        self.arguments[argument.name] = argument
        return argument

    def size(self, name: str, label: str, unit: str, **traits: Any) -> Argument:
        """An argument in a metric `unit`, which is added to its label."""
        return self.argument(name, Quantity(label, unit).header, unit=unit, **traits)

    @property
    def statements(self) -> list[str]:
        """What every export says of the model."""
        return [*self.facts, *(say("Caution: {caution}", caution=each) for each in self.cautions)]

    @property
    def names(self) -> set[str]:
        labels = (f"{name}_label" for name, argument in self.arguments.items() if argument.levels)
        return {*self.arguments, *self.functions, "in_range", *labels}

    @property
    def public(self) -> list[Function]:
        return [function for function in self.functions.values() if function.arguments]

    def table(self, name: str, values: ArrayLike) -> Any:
        """A vector or matrix of constants. Equal ones are kept once."""
        array = np.array(values, dtype=float)
        same = (name for name, kept in self.tables.items() if np.array_equal(kept, array, equal_nan=True))
        name = next(same, "") or identifier(name, {kept.lower() for kept in self.tables}).upper()
        self.tables[name] = array
        return node("table", name=name, size=len(array))

    def by_level(self, category: Argument, cases: Sequence[Any]) -> Any:
        """The case that belongs to the category's level."""
        return merged(cases, category.symbol, lambda name, values: self.table(f"{name}_by_{category.name}", values))

    def helper(self, name: str, summary: str, result: Any) -> Function:
        """A private function of whatever symbols `result` has."""
        result, order = as_expr(result), list(self.arguments)
        parameters = sorted(result.symbols, key=lambda each: (order.index(each) if each in order else len(order), each))
        return self._keep(Function(identifier(name, self.names), summary, tuple(parameters), result))

    def offer(
        self,
        name: str,
        summary: str,
        arguments: Sequence[Argument],
        result: Any,
        requires: Iterable[Requirement],
        unit: str = "",
    ) -> Function:
        """A public function."""
        name = name if name == "in_range" else identifier(name, self.names)
        parameters = tuple(argument.name for argument in arguments)
        return self._keep(Function(name, summary, parameters, as_expr(result), tuple(arguments), tuple(requires), unit))

    def offer_range_check(self, arguments: Sequence[Argument], inside: Expr, requires: Iterable[Requirement]) -> None:
        summary = say("1 within the fitted range, and 0 where a result is extrapolated")
        self.offer("in_range", summary, arguments, inside, requires)

    def _keep(self, function: Function) -> Function:
        self.functions[function.name] = function
        return function

    def inlined(self, expression: Expr, values: Mapping[str, Any] | None = None) -> Expr:
        """`expression` without calls and names, and with `values` in place of symbols."""
        return rebuilt([expression], self._inlining(values or {}))[0]

    def _inlining(self, values: Mapping[str, Any]) -> Callable[[Expr, tuple[Expr, ...]], Expr | None]:
        def change(each: Expr, args: tuple[Expr, ...]) -> Expr | None:
            if each.op == "call":
                called = self.functions[each.name]
                return self.inlined(called.result, dict(zip(called.parameters, args)))
            if each.op == "symbol" and each.name in values:
                return as_expr(values[each.name])
            return args[0] if each.op == "named" else None

        return change

    def needed(self) -> tuple[list[Function], dict[str, FloatArray]]:
        """The functions and tables that the public functions lead to."""
        names = {function.name for function in self.public}
        for function in reversed(self.functions.values()):
            if function.name in names:
                graph = walk([function.result, *(condition for condition, _ in function.requires)])
                names |= {each.name for each in graph if each.op in ("call", "table")}
        functions = [function for name, function in self.functions.items() if name in names]
        return functions, {name: table for name, table in self.tables.items() if name in names}

    def glossary(self, arguments: Iterable[Argument]) -> list[str]:
        """A line on each argument."""
        return [f"{argument.name}: {argument.described}" for argument in dict.fromkeys(arguments)]


def error_fact(held_out: Any, rows: int = 0, training: Any = None) -> str:
    """The sentence on a model's RMSE: on held-out data if that is known, or else on its training rows."""
    if held_out:
        return say("Held-out error: RMSE {rmse:.3f}.", rmse=held_out)
    unknown = say("Held-out error: not measured.")
    return sentences(
        unknown, say("On its {rows:,} training rows: RMSE {rmse:.4g}.", rows=rows, rmse=training) if rows else ""
    )


def within(value: Any, low: Any, high: Any) -> Any:
    return every([value >= low, value <= high])
