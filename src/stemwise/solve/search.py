"""The global search: many draws on a sketch of the data, a few descents on it, and the best polished on all rows."""

from dataclasses import dataclass

import numpy as np

from stemwise.arrays import FloatArray
from stemwise.formula.expression import walk
from stemwise.solve.descent import Descent
from stemwise.solve.draws import drawer_of, spread_cube
from stemwise.solve.objective import Objective, Regression, Sample, pieces

POLISHED = 1e-14  # of the sum of squares
MAX_STEPS = 200


@dataclass(frozen=True)
class _Effort:
    draws: int
    descents: int
    rounds: int  # of redrawing part of the best point
    bins: int  # in the sketch of a single input
    rows: int  # in the sketch of several inputs


def search(objective: Objective, sample: Sample, seed: int) -> tuple[FloatArray, FloatArray]:
    """Each group's best point and its sum of squares, which is infinite if the formula was nowhere defined."""
    points, sse = np.zeros((len(sample.y), len(objective.names))), np.full(len(sample.y), np.inf)
    for is_thorough in (False, True):
        for regression in objective.regressions:
            if len(failed := np.flatnonzero(sse == np.inf)):
                run = _Search(objective, regression, sample.take(failed), seed, is_thorough)
                points[failed], sse[failed] = run.best()
    return points, sse


def polish(objective: Objective, starts: FloatArray, sample: Sample) -> tuple[FloatArray, FloatArray]:
    """The nearest minimum to each group's start."""
    points, sse = _descent(objective, objective.regressions[0])(starts[:, None], sample, POLISHED, MAX_STEPS)
    return points[:, 0], sse[:, 0]


def _descent(objective: Objective, regression: Regression) -> Descent:
    multiplies = drawer_of(objective, regression).multiplies
    return Descent(objective, regression, multiplies if multiplies.any() else None)


def _effort(objective: Objective, regression: Regression) -> _Effort:
    searched = {objective.names[index] for index in regression.searched}
    operations = {node.op for node in walk([objective.expression]) if node.symbols & searched}
    if operations & {"sin", "cos", "tan"}:  # a frequency has a narrow minimum, which averaging rows would wipe out
        return _Effort(1024, 16, 4, 512, 512)
    if len(searched) > 2:
        return _Effort(1024, 32, 4, 48, 256) if len(objective.formula.inputs) == 1 else _Effort(512, 16, 3, 48, 256)
    return _Effort(512, 16, 0, 32, 256) if len(searched) == 2 else _Effort(40, 3, 0, 32, 256)


class _Search:
    def __init__(self, objective: Objective, regression: Regression, sample: Sample, seed: int, is_thorough: bool):
        self.objective, self.regression, self.sample, self.seed = objective, regression, sample, seed
        self.effort = _Effort(2048, 16, 2, 2000, 2000) if is_thorough else _effort(objective, regression)
        self.drawer, self.descend = drawer_of(objective, regression), _descent(objective, regression)
        self.groups = len(sample.y)

    def best(self) -> tuple[FloatArray, FloatArray]:
        if self.regression.searched:
            finalists = self._finalists()
        else:
            start = self.regression(np.zeros((self.groups, len(self.objective.names))), self.sample)
            finalists = self.objective.within_bounds(start)[:, None]
        points, sse = _leading(*self.descend(finalists, self.sample, POLISHED, MAX_STEPS, 1e-3), 1)
        return self._with_positive_signs(points[:, 0], sse[:, 0]), sse[:, 0]

    def _with_positive_signs(self, points: FloatArray, sse: FloatArray) -> FloatArray:
        """A width or a period fits as well with either sign, and users expect the positive one."""
        for index in self.regression.searched:
            if (is_negative := points[:, index] < 0).any():
                flipped = points.copy()
                flipped[:, index] *= -1
                if self.regression.is_exact:
                    flipped = self.regression(flipped, self.sample)
                flipped = self.objective.within_bounds(flipped)
                is_equal = self.objective.sse(flipped, self.sample) <= (1 + 1e-12) * sse
                points = np.where((is_negative & is_equal)[:, None], flipped, points)
        return points

    def _finalists(self) -> FloatArray:
        sketch = _sketch(self.objective, self.sample, self.effort)
        points, sse = self.descend(self._valley_floors(sketch), sketch, 1e-5, 40)
        rng = np.random.default_rng(self.seed)
        for _ in range(self.effort.rounds):
            leader, lowest = _leading(points, sse, 1)
            more, more_sse = self.descend(self._variations(leader[:, 0], sketch, rng), sketch, 1e-5, 40)
            points, sse = np.concatenate([points, more], axis=1), np.concatenate([sse, more_sse], axis=1)
            if not (more_sse < 0.999 * lowest).any():
                break
        points, sse = _leading(points, sse + sketch.floor[:, None], sse.shape[1])
        # A sketch can misjudge close rivals, so each distinct one goes on.
        margin = 1.0 if sketch is self.sample else 1.003 if len(self.objective.formula.inputs) == 1 else 1.2
        is_out = sse > margin * sse[:, :1]
        is_out[:, 1:] |= sse[:, 1:] < 1.0001 * sse[:, :-1]
        points[is_out], sse[is_out] = np.nan, np.inf
        return _leading(points, sse, min(4, (~is_out).sum(axis=1).max()))[0]

    def _valley_floors(self, sketch: Sample) -> FloatArray:
        """The best draws, with those that beat all their neighbours first, so that they lie in different valleys."""
        cube, neighbours = spread_cube(self.effort.draws, len(self.drawer.order), self.seed)
        points, sse = self._scored(cube, sketch)
        is_floor = (sse <= sse[:, neighbours].min(axis=2)) & (sse < np.inf)
        chosen = np.lexsort((sse, ~is_floor))[:, : self.effort.descents]
        return np.take_along_axis(points, chosen[:, :, None], axis=1)

    def _variations(self, leaders: FloatArray, sketch: Sample, rng: np.random.Generator) -> FloatArray:
        """For each of several small sets of coefficients, the best redraw of that set with the others kept."""
        sets, size = self.effort.descents, len(self.drawer.order)
        redrawn = rng.random((sets, size)).argsort(axis=1) < rng.integers(1, 4, (sets, 1))
        cube = rng.random((self.effort.draws, size))
        cube[~np.repeat(redrawn, len(cube) // sets, axis=0)] = np.nan
        points, sse = self._scored(cube, sketch, leaders)
        best = _leading(points.reshape(self.groups * sets, -1, points.shape[2]), sse.reshape(self.groups * sets, -1), 1)
        return best[0].reshape(self.groups, sets, -1)

    def _scored(
        self, cube: FloatArray, sketch: Sample, kept: FloatArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        group, draw = np.divmod(np.arange(self.groups * len(cube)), len(cube))
        points, sse = np.empty((len(group), len(self.objective.names))), np.empty(len(group))
        for piece in pieces(len(group), sketch.y.shape[1]):
            rows = sketch.take(group[piece])
            drawn = self.drawer(cube[draw[piece]], rows, None if kept is None else kept[group[piece]])
            points[piece] = self.objective.within_bounds(self.regression(drawn, rows))
            sse[piece] = self.objective.sse(points[piece], rows)
        return points.reshape(self.groups, len(cube), -1), sse.reshape(self.groups, -1)


def _leading(points: FloatArray, sse: FloatArray, count: int) -> tuple[FloatArray, FloatArray]:
    order = np.arange(len(sse))[:, None], np.argsort(sse, axis=1, kind="stable")[:, :count]
    return points[order], sse[order]


def _sketch(objective: Objective, sample: Sample, effort: _Effort) -> Sample:
    """A few rows that stand for many: means along a single input, or else an even pick."""
    inputs, count = objective.formula.inputs, sample.y.shape[1]
    if count <= 1.5 * (effort.bins if len(inputs) == 1 else effort.rows):
        return sample
    if len(inputs) != 1:
        picks = np.linspace(0, count - 1, effort.rows).astype(np.int64)
        return sample.rows(np.argsort(sample.y, axis=1, kind="stable")[:, picks])
    order = np.arange(len(sample.y))[:, None], np.argsort(sample.columns[inputs[0]], axis=1)
    x, y = sample.columns[inputs[0]][order], sample.y[order]
    weights = np.ones_like(y) if sample.root_weights is None else sample.root_weights[order] ** 2
    # Bins narrow to single rows at the ends, where curves bend most and formulas stop being defined.
    inner = 1 + (count - 2) * np.sin(np.linspace(0, np.pi / 2, effort.bins - 1)) ** 2
    edges = np.unique([0, *inner.round().astype(np.int64)])
    total, sum_x, sum_y = (np.add.reduceat(weights * values, edges, axis=1) for values in (1, x, y))
    within = y - np.repeat(sum_y / total, np.diff(edges, append=count), axis=1)
    return objective.sample({inputs[0]: sum_x / total}, sum_y / total, total, np.vecdot(within * weights, within))
