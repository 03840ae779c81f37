"""The sampling variance that comes from measuring only some of the trees that were counted.

Trees that borrow their sizes from other plots are estimated by a ratio: of the measured trees' values to their basal
area in angle counts, or to their number on plots of fixed area. That is double sampling (Cochran 1977, section 12.9).
The variance between plots does not show the ratio's error, so it is added here, from the measured plots' residuals.
Trees that take sizes from their own plot need nothing more, unless the plots cover much of the forest.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from stemwise.core.arrays import BoolArray, FloatArray, IntArray
from stemwise.stand.design.counted import POOLS
from stemwise.stand.estimation.limits import Variance
from stemwise.stand.estimation.plot_totals import CLASS, LAND, SPECIES
from stemwise.stand.estimation.sums import Sums
from stemwise.stand.unsized import IS_ON_AREA, STEM_EXPANSION
from stemwise.stand.yields import OF_THE_DEAD, STEMS_WITH_DBH, Variable

# More sampling units than this are pooled, so that memory stays flat. It is prime, to suit any interval.
_RANDOM_GROUPS = 499
_MOST_UNKNOWN = 0.1  # of the trees, that may have sizes of unknown error before the whole error is unknown
_KIND = ("stem_expansion", *POOLS[0])  # the expansion is 0 in angle counts
_IS_IN_COUNT = pl.col("baf").is_not_null() & (pl.col("status") == "live") & (pl.col("expansion") > 0)


class _Pools(NamedTuple):
    """The first pools are the kinds of lender themselves. A row's `basis` is its basal area, or its stems."""

    members: csr_array  # (pools, kinds)
    basis: FloatArray  # (pools, random groups)
    lenders: pl.DataFrame  # `kind`, random group and class, and the row of their values
    links: pl.DataFrame  # by group of units and species: the `pool`, and the shares of its basis `lent` and `own`
    is_lone: BoolArray  # the pools of one sampling unit, which show no variance


class SecondPhase:
    def __init__(self, units: pl.DataFrame, variables: list[Variable]) -> None:
        self._units = units.select("group", "size", random_group=pl.col("sampling_unit") % _RANDOM_GROUPS)
        self._variables = variables
        self._has_size = np.array([each not in (Variable("stems"), STEMS_WITH_DBH) for each in variables])
        self._names = [f"value {place}" for place in range(len(variables))]
        self._lenders, self._bases, self._scatter = list[pl.DataFrame](), list[pl.DataFrame](), list[Sums]()

    def add(self, rows: pl.DataFrame, values: FloatArray) -> None:
        """The next rows that were worked, with what each adds to its unit's variables."""
        source = pl.col("size_source")
        rows = rows.select(
            *POOLS[0],
            "species_index",
            *self._units[rows["unit_index"]].get_columns(),
            scatter=pl.col("scatter") / pl.col("count").fill_null(1),
            stem_expansion=pl.when(_IS_IN_COUNT).then(0.0).when(IS_ON_AREA).then(STEM_EXPANSION),
            class_index=pl.when(_IS_IN_COUNT).then("class_index").otherwise(0),  # the class of those that borrow
            basis=pl.when(_IS_IN_COUNT).then("expanded_area").otherwise("expansion"),
            borrows=pl.col("is_tallied") | source.eq_missing("pool"),
            lends=~pl.col("is_tallied") & source.is_null() & pl.col("dbh").is_not_null(),
        )
        is_mean = (rows["scatter"] > 0).fill_null(False).to_numpy()
        means = rows.filter(is_mean)
        squares = (values[is_mean] * means["size"].to_numpy()[:, None]) ** 2 * means["scatter"].to_numpy()[:, None]
        keys = means.select("group", "species_index", "class_index").cast(pl.Int64).to_numpy()
        self._scatter = [Sums.joined([*self._scatter, Sums(keys, squares * self._has_size)])]

        rows = rows.hstack(pl.DataFrame(values, self._names, orient="row")).drop_nulls("stem_expansion")
        cells = (*_KIND, "random_group", "class_index")
        lenders = rows.filter("lends").select(*cells, "basis", *self._names)
        self._lenders = [pl.concat([*self._lenders, lenders]).group_by(cells, maintain_order=True).sum()]
        groups, basis = (*_KIND, "species_index", "group"), pl.col("basis") * pl.col("size")
        bases = rows.select(*groups, lent=basis * pl.col("borrows"), own=basis * pl.col("lends"))
        self._bases = [pl.concat([*self._bases, bases]).group_by(groups, maintain_order=True).sum()]

    @property
    def is_partly_unknown(self) -> bool:
        """Whether some trees borrow from a visit at which only one sampling unit was measured."""
        pools = self._pools
        return bool(pools.is_lone[pools.links.filter(pl.col("lent") > 0)["pool"].to_numpy()].any())

    def of_means(
        self, columns: Sequence[int], keys: IntArray, weights: FloatArray, land: IntArray, sampled_share: FloatArray
    ) -> Variance:
        """Of stems about the mean size that they were given. The last three arguments are by group of units."""
        [(own, squares)] = self._scatter
        group, own = own[:, LAND], own.copy()
        own[:, LAND] = land[group]
        return Variance(Sums(own, squares * (weights**2 * sampled_share)[group, None]).by(columns).at(keys), np.inf)

    def of_ratios(self, columns: Sequence[int], keys: IntArray, weights: FloatArray, land: IntArray) -> Variance:
        """For the `keys` of a table by these `columns`. `weights` and `land` are by group of units."""
        pools, variance, dof = self._pools, np.zeros((len(keys), len(self._names))), np.ones((len(keys), 1))
        if not pools.links["lent"].sum():
            return Variance(variance, dof)
        # A domain is a row of the table, but for its class: trees borrow from every class.
        group, outer = pools.links["group"].to_numpy(), [column for column in columns if column != CLASS]
        linked = {LAND: land[group], SPECIES: pools.links["species_index"].to_numpy()}
        linked_keys = np.array([linked[column] for column in outer], int).reshape(len(outer), len(group)).T
        domains, place = np.unique(np.vstack([keys[:, : len(outer)], linked_keys]), axis=0, return_inverse=True)
        of_key, of_link = np.split(place.ravel(), [len(keys)])
        entries, shape = (of_link, pools.links["pool"].to_numpy()), (len(domains), len(pools.basis))
        lent, own = (csr_array((weights[group] * pools.links[n].to_numpy(), entries), shape) for n in ("lent", "own"))

        classes = keys[:, list(columns).index(CLASS)] if CLASS in columns else np.full(len(keys), -1)
        for index in np.unique(classes):
            lenders = pools.lenders if index < 0 else pools.lenders.filter(class_index=index)
            rows = np.flatnonzero(classes == index)
            own_lent, own_own = lent[of_key[rows]], own[of_key[rows]]
            for place_of_variable, name in enumerate(self._names):
                values = pools.members @ _by_kind(lenders, name, pools.members.shape[1])
                effects = own_lent @ self._residuals(values)
                # A measured plot's residual goes with its own total, since plots of much basal area have taller trees.
                totals, is_measured = own_own @ values, abs(own_own) @ pools.basis > 0
                means = totals.sum(axis=1, keepdims=True) / np.maximum(is_measured.sum(axis=1, keepdims=True), 1)
                variance[rows, place_of_variable] = (effects * (effects + 2 * (totals - means * is_measured))).sum(1)
        whole = pools.basis.sum(axis=1)
        is_unknown = abs(lent) @ (whole * pools.is_lone) > _MOST_UNKNOWN * ((abs(lent) + abs(own)) @ whole)
        variance[np.ix_(is_unknown[of_key], self._borrowed(by_class=CLASS in columns))] = np.nan
        squares = (abs(lent) @ pools.basis) ** 2
        plots = squares.sum(axis=1) ** 2 / np.maximum((squares**2).sum(axis=1), 1e-300)
        return Variance(np.maximum(variance, 0), np.maximum(plots - 1, 1)[of_key, None])

    def _borrowed(self, by_class: bool) -> BoolArray:
        """The variables that depend on borrowed sizes. A count gives an area's stems, or a point's basal area."""
        on_area = self._pools.lenders["stem_expansion"] > 0
        counted = set()
        if on_area.all():
            counted = {"stems"}
        elif not on_area.any() and not by_class:
            counted = {"basal_area"}
        return np.array([not (name in counted or name.startswith(OF_THE_DEAD)) for name, _ in self._variables])

    def _residuals(self, values: FloatArray) -> FloatArray:
        """(pools, random groups): about the pool's ratio, and scaled up for each group's own pull on that ratio."""
        pools = self._pools
        shares = pools.basis / pools.basis.sum(axis=1, keepdims=True)
        residuals = values - shares * values.sum(axis=1, keepdims=True)
        return np.asarray(np.where(shares < 1 - 1e-9, residuals, 0) / np.sqrt(np.maximum(1 - shares, 1e-9)))

    @cached_property
    def _pools(self) -> _Pools:
        """Once every row is added."""
        [lenders], [bases] = self._lenders, self._bases
        kinds = lenders.select(_KIND).unique(maintain_order=True).with_row_index("kind")
        lenders = lenders.join(kinds, on=_KIND, nulls_equal=True, maintain_order="left")
        members, pools, count = [], list[pl.Expr](), 0
        for level, shared in enumerate(POOLS):
            keys, name = ("stem_expansion", *shared), f"pool {level}"
            numbered = kinds.select(keys).unique(maintain_order=True).with_row_index(name, count)
            members.append(kinds.join(numbered, on=keys, nulls_equal=True).select("kind", pool=name))
            bases = bases.join(numbered, on=keys, how="left", nulls_equal=True, maintain_order="left")
            pools.append(pl.col(name))
            count += len(numbered)
        pairs = pl.concat(members)
        matrix = csr_array((np.ones(len(pairs)), (pairs["pool"], pairs["kind"])), (count, len(kinds)))
        basis = matrix @ _by_kind(lenders, "basis", len(kinds))
        whole, plots = pl.lit(pl.Series(basis.sum(axis=1))), pl.lit(pl.Series((basis > 0).sum(axis=1)))

        # A pool of one plot shows no variance, so it is given that which one plot has in the widest pool.
        narrowest, *_, widest = pools
        is_lone, lent = plots.gather(pl.coalesce(pools)) == 1, pl.col("lent")
        bases = bases.filter(widest.is_not_null())
        borrowers = bases.filter(lent > 0).select(
            "group",
            "species_index",
            pool=pl.when(is_lone).then(widest).otherwise(pl.coalesce(pools)),
            lent=pl.when(is_lone).then(lent * plots.gather(widest).sqrt()).otherwise(lent),
            own=pl.lit(0.0),
        )
        measured = bases.filter(pl.col("own") > 0)
        measured = measured.select("group", "species_index", pool=narrowest, lent=pl.lit(0.0), own="own")
        links = pl.concat([borrowers, measured]).with_columns(pl.col("lent", "own") / whole.gather("pool"))
        return _Pools(matrix, basis, lenders, links, (basis > 0).sum(axis=1) == 1)


def _by_kind(lenders: pl.DataFrame, name: str, kinds: int) -> FloatArray:
    """(kinds, random groups): the sums of a column."""
    place = lenders["kind"].to_numpy().astype(int) * _RANDOM_GROUPS + lenders["random_group"].to_numpy()
    sums = np.bincount(place, lenders[name].to_numpy(), kinds * _RANDOM_GROUPS)
    return sums.astype(float).reshape(kinds, _RANDOM_GROUPS)
