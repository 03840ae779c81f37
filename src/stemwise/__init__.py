"""From measured trees to stem taper, heights, volumes, logs and wood quality."""

from importlib import import_module
from typing import Any

# Names load on first use, so that `stemwise --help` does not pay for NumPy.
_HOMES = {
    "StemwiseError": "errors",
    "StemwiseWarning": "errors",
    "compare_height": "height.comparison",
    "fill_heights": "height.filling",
    "fit_height": "height.fitting",
    "load": "store",
    "export_model": "export.formats",
    "formats_for": "export.formats",
    "fit_curve": "curve.fitting",
    "buck": "bucking.run",
    "inventory": "stand.run",
    "example_plots": "stand.example",
    "example_products": "stand.example",
    "read_products": "bucking.products",
    "check_table": "workflows.check",
    "stream_trees": "tables.trees",
    "to_imperial": "tables.units",
    "workers": "parallel",
    "example_stems": "taper.example",
    "fit_taper": "taper.fitting",
    "compare_taper": "taper.comparison",
    "search_networks": "taper.network_search",
    "published": "taper.given",
    "taper_equation": "taper.given",
    "observed_volumes": "taper.volumes",
    "read_stems": "tables.stems",
    "read_table": "tables.plain",
    "read_trees": "tables.trees",
    "compare_wood": "wood.comparison",
    "example_specimens": "wood.example",
    "fit_wood": "wood.comparison",
    "read_specimens": "wood.specimens",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'stemwise' has no attribute {name!r}")
    return getattr(import_module(f"stemwise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
