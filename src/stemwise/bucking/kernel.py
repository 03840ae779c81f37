"""Where to cut each stem of a batch: by dynamic programming, or by the priority of products.

On a stem that never swells, sliding a log down loses nothing unless it then breaks an upper limit or meets a
defect. So some best pattern has every log start either where the one below ends, or at an *anchor*: the stump, the end
of a defect, or the first height at which an upper limit is met. The search visits just those heights, bottom up, and
needs no grid. Heights are in ticks.
"""

from heapq import heappop, heappush
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numba.extending import register_jitable

from stemwise.arrays import BoolArray, FloatArray, IntArray
from stemwise.bucking.plan import Rules

_kernel = njit(cache=True, nogil=True, error_model="numpy")
# These allocate nothing, and counting references to their arrays would take four times as long as their work.
_inner = njit(forceinline=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]
_BUCKET_BITS = 10  # a table of sections for every 2**10 ticks spares a search at each look-up
_LONG_LOG_BONUS = 1e-14  # for each tick: among patterns of equal value, the one with the wood in long logs wins
_NODE = np.dtype([("height", np.int64), ("paid_end", np.int64), ("below_paid_end", np.float64)])
_STATE = np.dtype([("value", np.float64), ("previous", np.int32), ("cell", np.int32)])


class Batch(NamedTuple):
    """The stems, one to a row."""

    knots: FloatArray  # heights from the ground to the tip
    squares: FloatArray  # (stems, sides, points): squared diameters [cm2] at the knots and half way between them
    reach: IntArray  # the last height at which each of the plan's limits is met, or -1; a last column of -1
    end: IntArray  # no log goes higher
    group: IntArray
    first_defect: IntArray  # one more than there are stems
    defects: IntArray  # bottom and top
    tolerated: BoolArray  # (defects, products)


class _Stem(NamedTuple):
    options: Any
    end: Any
    reach: Any
    defects: Any
    tolerated: Any


class _Search(NamedTuple):
    """A node is a height where a log may start. It has a state for each tally of the products that have `max_logs`."""

    sections: Any
    buckets: Any
    node_at: Any  # by height; node 0 stands for none
    nodes: Any
    states: Any
    best: Any  # for each tally, the most valuable state at or below the current height


@register_jitable
def paid_volume(rule: Any, solid: Any, butt: Any, middle: Any, top: Any) -> Any:
    """A `scaling.Rule` applied to one log, or an array of rules to as many logs."""
    top = np.maximum(top, rule["least_top"])
    ends = rule["butt_squared"] * butt * butt + (rule["top_squared"] * top + rule["top"]) * top
    return np.maximum(rule["solid"] * solid + rule["middle_squared"] * middle * middle + ends + rule["constant"], 0.0)


@_inner
def _tabulate(knots: Any, squares: Any, sections: Any, buckets: Any) -> bool:
    """Each section's foot, the integral below it, and its parabola of squared diameter. Returns whether it swells."""
    swells = False
    for side in range(len(squares)):
        below = 0.0
        for k in range(len(knots) - 1):
            foot, middle, head = squares[side, 2 * k], squares[side, 2 * k + 1], squares[side, 2 * k + 2]
            length = max(knots[k + 1] - knots[k], 1e-9)
            sections[side, k, 0], sections[side, k, 1], sections[side, k, 2] = knots[k], below, foot
            sections[side, k, 3] = (4 * middle - 3 * foot - head) / length
            sections[side, k, 4] = 2 * (foot - 2 * middle + head) / length**2
            below += length * (foot + 4 * middle + head) / 6
            swells |= middle > foot or head > middle
        sections[side, len(knots) - 1, 0] = np.inf
    k = 0
    for bucket in range((int(knots[-1] + 1) >> _BUCKET_BITS) + 1):
        while sections[0, k + 1, 0] < bucket << _BUCKET_BITS:
            k += 1
        buckets[bucket] = k
    return swells


@_inner
def _look_up(search: _Search, side: int, h: int) -> tuple[float, float]:
    """The squared diameter at `h`, and its integral from the ground."""
    sections, k = search.sections, search.buckets[h >> _BUCKET_BITS]
    while sections[side, k + 1, 0] < h:
        k += 1
    x, a, b, c = h - sections[side, k, 0], sections[side, k, 2], sections[side, k, 3], sections[side, k, 4]
    return max(a + x * (b + x * c), 0.0), sections[side, k, 1] + x * (a + x * (b * 0.5 + x * c * (1 / 3)))


@_inner
def _cell(stem: _Stem, cells: Any, option: Any, start: int) -> int:
    """The price cell of a log that starts here, or -1 if it cannot be cut."""
    top, cell, reach = start + option.span, option.first_cell, stem.reach
    if top > stem.end or top > reach[cells[option.last_cell].min_top]:
        return -1
    while top > reach[cells[cell].min_top]:
        cell += 1
    if top <= reach[cells[cell].max_top] or start <= reach[cells[cell].max_butt]:
        return -1
    for at in range(len(stem.defects)):
        if start < stem.defects[at, 1] and top > stem.defects[at, 0] and not stem.tolerated[at, option.product]:
            return -1
    return cell


@njit
def _stem(batch: Batch, rules: Rules, index: int) -> tuple[_Stem, Any]:
    """One stem of the batch, and a heap of its anchors."""
    first, last, group = batch.first_defect[index], batch.first_defect[index + 1], batch.group[index]
    options = rules.options[rules.first_option[group] : rules.first_option[group + 1]]
    stem = _Stem(options, batch.end[index], batch.reach[index], batch.defects[first:last], batch.tolerated[first:last])
    anchors, ceilings = [rules.stump], rules.ceilings
    for at in range(-len(stem.defects), len(ceilings)):
        h = stem.defects[at, 1] if at < 0 else stem.reach[ceilings[at, 0]] + 1 - ceilings[at, 1]
        if rules.stump < h < stem.end:
            heappush(anchors, h)
    return stem, anchors


@_kernel
def cut_by_priority(batch: Batch, rules: Rules) -> IntArray:
    """Stem, start and cell of each log. From the stump up, the first option that fits is cut."""
    logs = [(0, 0, 0)]
    for index in range(len(batch.end)):
        stem, anchors = _stem(batch, rules, index)
        start, tally = 0, 0
        while anchors:
            start, tried = max(start, heappop(anchors)), 0
            while tried < len(stem.options):
                option, tried = stem.options[tried], tried + 1
                cell = _cell(stem, rules.cells, option, start)
                if cell >= 0 and rules.tallies[tally, option.product] >= 0:
                    logs.append((index, start, cell))
                    start, tally, tried = start + option.span + rules.kerf, rules.tallies[tally, option.product], 0
    return _stacked(logs)


@_kernel
def cut_for_value(batch: Batch, rules: Rules, volume_scale: float, capacity: int) -> tuple[IntArray, bool]:
    """Stem, start and cell of each log of the most valuable patterns; and False if `capacity` nodes were too few.

    `volume_scale` turns cm2 times ticks into m3.
    """
    logs, width = [(0, 0, 0)], len(rules.tallies)
    search = _Search(
        np.empty((batch.squares.shape[1], batch.knots.shape[1], 5)),
        np.empty((int(batch.knots.max() + 1) >> _BUCKET_BITS) + 1, np.int64),
        np.zeros(batch.end.max() + rules.kerf + 1, np.int32),
        np.empty(capacity, _NODE),
        np.empty(capacity * width, _STATE),
        np.empty(width, np.int64),
    )
    nodes, states, node_at = search.nodes, search.states, search.node_at
    _open_node(search, 0, 0)
    for index in range(len(batch.end)):
        stem, anchors = _stem(batch, rules, index)
        if stem.end <= rules.stump:
            continue
        swells = _tabulate(batch.knots[index], batch.squares[index], search.sections, search.buckets)
        pending, count = anchors[:0], 1
        search.best[:] = 0
        while anchors or pending:
            if count + len(stem.options) + 1 > capacity:
                return _stacked(logs), False
            is_anchor = len(anchors) > 0 and (len(pending) == 0 or anchors[0] < pending[0])
            if is_anchor:
                node, count = count, count + 1
                _open_anchor(search, node, heappop(anchors))
            else:
                start = heappop(pending)
                node, node_at[start] = node_at[start], 0
            known, count = count, _visit(search, stem, rules, node, count, is_anchor or swells, volume_scale)
            for opened in range(known, count):
                heappush(pending, nodes[opened].height)
        state, lowest = 0, len(logs)
        for candidate in search.best:
            state = candidate if states[candidate].value > states[state].value else state
        while state:
            if states[state].cell >= 0:
                logs.insert(lowest, (index, nodes[states[state].previous // width].height, int(states[state].cell)))
            state = states[state].previous
    return _stacked(logs), True


@_inner
def _open_node(search: _Search, node: int, height: int) -> None:
    search.nodes[node].height, search.nodes[node].paid_end = height, -1
    for state in range(node * len(search.best), (node + 1) * len(search.best)):
        search.states[state].value = -1.0


@_inner
def _open_anchor(search: _Search, node: int, height: int) -> None:
    """It takes over the best patterns below it, with waste in between."""
    _open_node(search, node, height)
    for tally, best in enumerate(search.best):
        state = search.states[node * len(search.best) + tally]
        state.value = search.states[best].value if best or tally else 0.0
        state.previous, state.cell = best, -1


@_inner
def _visit(search: _Search, stem: _Stem, rules: Rules, node: int, count: int, always: bool, scale: float) -> int:
    """Go on from each state of a node, unless as much was earned from less of the stem. Returns the count of nodes."""
    for tally in range(len(search.best)):
        state = node * len(search.best) + tally
        is_best = search.states[state].value > search.states[search.best[tally]].value
        if is_best:
            search.best[tally] = state
        if is_best or (always and search.states[state].value >= 0):
            count = _try_options(search, stem, rules, node, tally, count, scale)
    return count


@_inner
def _try_options(search: _Search, stem: _Stem, rules: Rules, node: int, tally: int, count: int, scale: float) -> int:
    width, start = len(search.best), search.nodes[node].height
    earned, side, butt, below = search.states[node * width + tally].value, -1, 0.0, 0.0
    for index in range(len(stem.options)):
        option = stem.options[index]
        cell = _cell(stem, rules.cells, option, start)
        if cell < 0 or rules.tallies[tally, option.product] < 0:
            continue
        cut = start + option.span + rules.kerf
        if search.node_at[cut] == 0:
            _open_node(search, count, cut)
            search.node_at[cut], count = count, count + 1
        if option.side != side:
            side = option.side
            butt, below = _look_up(search, side, start)
        if option.solid:
            volume = scale * (_below_paid_end(search, search.node_at[cut], side, start + option.paid) - below)
        else:
            middle, top = (
                _look_up(search, side, start + option.paid // 2)[0],
                _look_up(search, side, cut - rules.kerf)[0],
            )
            volume = paid_volume(option, 0.0, np.sqrt(butt), np.sqrt(middle), np.sqrt(top))
        value = earned + rules.cells[cell].price * volume * (1 + _LONG_LOG_BONUS * option.span)
        following = search.states[search.node_at[cut] * width + rules.tallies[tally, option.product]]
        if value > following.value and value > earned:
            following.value, following.previous, following.cell = value, node * width + tally, cell
    return count


@_inner
def _below_paid_end(search: _Search, index: int, side: int, h: int) -> float:
    """Most logs that lead to a node are paid up to the same height, so the node remembers the last look-up."""
    node = search.nodes[index]
    if node.paid_end != 2 * h + side:
        node.paid_end, node.below_paid_end = 2 * h + side, _look_up(search, side, h)[1]
    return node.below_paid_end


@njit
def _stacked(logs: Any) -> IntArray:
    """The logs as three rows, without the first, which only gives numba the list's type."""
    stacked = np.empty((3, len(logs) - 1), np.int64)
    for index in range(1, len(logs)):
        stacked[0, index - 1], stacked[1, index - 1], stacked[2, index - 1] = logs[index]
    return stacked


@_kernel
def first_falls(outline: FloatArray, limits: FloatArray) -> IntArray:
    """For each limit and stem (a column of `outline`), the first step that takes it under the limit, or -1."""
    steps = np.full((len(limits), outline.shape[1]), -1)
    for step in range(len(outline) - 2, -1, -1):
        for index, limit in enumerate(limits):
            for stem in range(outline.shape[1]):
                if (outline[step, stem] >= limit) & (outline[step + 1, stem] < limit):
                    steps[index, stem] = step
    return steps
