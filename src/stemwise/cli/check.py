from dataclasses import replace
from pathlib import Path
from typing import Literal

from stemwise.cli.common import show
from stemwise.cli.reading import ReadFlags

_ROWS_ON_SCREEN = 20


def check(
    file: Path,
    /,
    *,
    kind: Literal["stems", "trees", "table"] | None = None,
    out: Path = Path("stemwise-check"),
    read: ReadFlags = ReadFlags(),
) -> None:
    """Show how a file is read, and what looks wrong in it.

    Parameters
    ----------
    file
        Stems, plot trees or any table, as CSV, text, xlsx, xls, ods or Parquet.
    kind
        What the file holds. By default its columns tell.
    out
        The folder for the report with the profiles drawn, the full lists, and the table as it was read.
    """
    from stemwise.report.page import Table
    from stemwise.workflows.check import check_table

    result = check_table(file, kind, **read.options())
    written = result.write(out, [file])
    first, *lists = result.sections()
    show(first.blocks)
    for section in lists:
        for table in (block for block in section.blocks if isinstance(block, Table)):
            hidden = len(table.frame) - _ROWS_ON_SCREEN
            caption = f"{hidden:,} more rows are in the files below." * (hidden > 0)
            show([f"{section.title}:", replace(table, frame=table.frame.head(_ROWS_ON_SCREEN), caption=caption)])
    show([f"Wrote {', '.join(written)} in {out}."])
