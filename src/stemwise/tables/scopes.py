"""Plots whose numbers restart in each stand, farm or year. Read as one plot, their trees would be counted together."""

import polars as pl

from stemwise.errors import DataError
from stemwise.tables.headers import meanings, split_header, squeezed
from stemwise.tables.plain import Table
from stemwise.tables.roles import Headers, Roles, typed

_MORE_THAN_SLIPS = 3  # rows


def plot_headers(table: Table, roles: Roles) -> Headers:
    """The plot's column, after those of the places in which its numbers restart. Other such columns are asked about."""
    headers, taken = roles["plot"], {header for own in roles.values() for header in own}
    kinds = {key: "place" for key, role in meanings("headers").items() if role == "stratum"} | meanings("scopes")
    found = {h: kinds.get(squeezed(split_header(h)[0])) for h in reversed(table.table.columns) if h not in taken}
    for header in (header for kind in ("place", "other") for header in found if found[header] == kind):
        if not _splits(table, (*roles.get("stratum", ()), *headers), header):
            continue
        if found[header] == "other":
            raise DataError(
                f"Plots in {table.source} have rows with different values of {header!r}.",
                hint=f"If those are different plots or visits, add --column plot={typed((header, *headers))}. "
                f"If they are parts of one plot, add --column plot={typed(headers)}.",
            )
        headers = (header, *headers)
    return headers


def _splits(table: Table, plot: Headers, header: str) -> bool:
    """Whether the column changes within plots."""
    keys = pl.DataFrame({name: table.labels(name).forward_fill() for name in (*plot, header)})
    strays = keys.select((pl.col(header) != pl.col(header).first().over(plot)).sum()).item()
    return bool(strays >= _MORE_THAN_SLIPS)
