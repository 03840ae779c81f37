"""From a plot file of any length to stand totals, a batch at a time."""

from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Unpack

import numpy as np

from stemwise.allometry.density import DensityLike, WoodDensity
from stemwise.core.errors import DataError, FitError, OptionError
from stemwise.core.messages import Option, say, sentences
from stemwise.core.parallel import run_tasks
from stemwise.core.units import require_between
from stemwise.modelling.intervals import require_level
from stemwise.ready_made.equations import EquationLike
from stemwise.ready_made.opening import ModelLike
from stemwise.stand.change.periods import with_periods
from stemwise.stand.contributions import Contributor
from stemwise.stand.design.layout import PlotLayout
from stemwise.stand.design.other_rows import every_row
from stemwise.stand.design.plot_file import PlotFile
from stemwise.stand.design.sampling import design_of
from stemwise.stand.design.survey import read_layout
from stemwise.stand.estimation.estimates import Estimator
from stemwise.stand.estimation.planning import felling_gains
from stemwise.stand.models import Models
from stemwise.stand.notes import design_cautions, design_notes, height_cautions, time_notes
from stemwise.stand.plot_volumes import PlotVolumes
from stemwise.stand.results import Inventory
from stemwise.stand.running import Running
from stemwise.stand.stem_volumes import StemVolumes
from stemwise.stand.yields import DiameterClasses, Yields
from stemwise.store import load
from stemwise.tables.any_table import TableLike
from stemwise.tables.options import ReadKeywords, with_keywords
from stemwise.tables.side_tables import open_side_tables
from stemwise.taper.geometry.stems import STUMP
from stemwise.taper.prediction.standing_stems import checked_stump
from stemwise.trees.batch import tasks_of
from stemwise.trees.measured import read_measured
from stemwise.trees.outputs import Outputs, Sink, labels_of

if TYPE_CHECKING:
    from stemwise.height.mixed.calibration import HeightFiller
    from stemwise.height.model import HeightModel

_HEIGHTS_TO_DRAW, _HEIGHT_DRAWS = 10_000_000, (32, 200)
_TASK_STEMS = 16_000


def inventory(
    trees: TableLike,
    taper: "ModelLike | None" = None,
    products: TableLike | None = None,
    *,
    volume: "EquationLike | None" = None,
    biomass: "EquationLike | None" = None,
    wood_density: DensityLike = None,
    any_species: bool = False,
    level: float = 0.95,
    height: "HeightModel | str | PathLike[str] | None" = None,
    plot_area: float | None = None,
    baf: float | None = None,
    area: float | None = None,
    visit: str | float | None = None,
    subplots: int | None = None,
    sampling: str | None = None,
    class_width: float = 5.0,
    stump: float = STUMP,
    top_diameter: float | None = None,
    commercial_top: float | None = None,
    bark: str | None = None,
    method: str = "optimal",
    kerf: float = 0.0,
    measured: TableLike | None = None,
    defects: TableLike | None = None,
    seed: int = 0,
    sink: Sink | None = None,
    **reading: Unpack[ReadKeywords],
) -> Inventory:
    """Stems, basal area, volume, logs, value and carbon, and their change, with sampling and model error.

    The estimators are those of Cochran (1977), Sampling Techniques, chapters 2 and 5.

    Parameters
    ----------
    trees : table
        A row for each stem: `plot`, `dbh` [cm], some heights [m] and `plot_area` [m2]. It may have `species`, `status`,
        `visit`, `cluster`, `subplot`, `stratum`, `stratum_area` [ha], `count`, and in place of the area an `expansion`
        [1/ha], `baf` [m2/ha] or `radius` [m]; and `commercial_height`, `broken_height` and `height_sd` [m].
        Or a row for each plot, with its volume.
    taper : model, path or str, or a list of them, optional
        What gives the stems. See `open_taper`. The default is "general", unless `volume` is given.
    products : table, optional
        A price list, which adds logs and their value. See `read_products`.
    volume, biomass : model, path, str or float, optional
        An equation for each tree. See `tree_equation`. Biomass, carbon and carbon dioxide are summed in tonnes.
    wood_density : float or table, optional
        For trees that have none: one number [g/cm3 or kg/m3], or a sheet of `species` and `wood_density`.
    any_species : bool
        Whether a species that a model does not know gets its pooled form.
    level : float
        Of the limits and margins.
    height : HeightModel or path, optional
        A mixed model to fill the missing heights. By default one is fitted to the plots.
    plot_area, baf, area : float, optional
        The plots' area [m2], a basal area factor [m2/ha] and the forest's area [ha], where the table has none.
    visit : str or number, optional
        Of remeasured plots, the one to give totals for. The default is each plot's latest.
    subplots : int, optional
        How many a cluster has at least. Those that have no rows had no trees.
    sampling : {"simple", "stratified"}, optional
        The default is stratified where strata have areas.
    class_width : float
        Of diameter classes, in cm. Those of 5.08 cm are centred on even inches.
    stump : float
        Volume runs from this height [m] to the tip, or to a break.
    top_diameter : float, optional
        Adds a merchantable volume up to this diameter [cm]. A commercial height adds one too, and limits it.
    commercial_top, bark, method, kerf, measured, defects, sink
        As for `buck`.
    seed : int
        For the draws of heights and stems.
    **reading
        How to read the tables. See `ReadKeywords`.

    Returns
    -------
    Inventory

    Examples
    --------
    >>> cone = sw.taper_equation("ormerod_1973", b1=1.0)
    >>> plots = {"plot": [1, 1, 2], "dbh": [20, 25, 31], "height": [18, 19, 23]}
    >>> sw.inventory(plots, cone, plot_area=400).totals.select("variable", "per_ha").row(0)
    ('stems', 37.5)
    """
    require_between("class_width", class_width, 0.1, 1000, "cm")
    require_between("top_diameter", top_diameter or 0, 0, 500, "cm")
    if products is None and (defects is not None or kerf):
        raise OptionError(say("Defects and kerf only matter to logs."), hint=say("Give a price list too."))
    if isinstance(height, str | PathLike):
        from stemwise.height.model import HeightModel

        height = load(height, HeightModel)
    require_level(level)
    seed, stump, by_plot = seed % 2**32, checked_stump(stump), None
    reading = with_keywords(reading, plot_area=plot_area, baf=baf, visit=visit, subplots=subplots)
    if taper is None and products is None and biomass is None and (volume is None or isinstance(volume, str)):
        by_plot, reading = PlotVolumes.found(trees, volume, reading) or (None, reading)
    models = by_plot or Models.of(taper, volume, biomass, bark, any_species, commercial_top)
    models.require_stems(
        products=products, top_diameter=top_diameter, commercial_top=commercial_top, bark=bark, measured=measured
    )
    if wood_density is not None and not models.needing("wood_density"):
        raise OptionError(say("No equation here uses {option}.", option=Option("wood_density")))
    if products is not None:
        from stemwise.bucking.prices.products import read_products_beside

        reading, products = read_products_beside(products, reading)
    reading, (measured, defects) = open_side_tables(reading, measured, defects)
    file, layout = read_layout(trees, models, reading)
    first, design = file.first, design_of(layout.strata, sampling, area)
    every = layout.every_visit() if layout.visits and layout.is_ordered else layout
    units, models = with_periods(every.plots), models.for_file(first)
    ages = "" if units["age"].has_nulls() else layout.age_header
    filler, models, unfilled = _heights(file, every, models, height, seed, can_do_without=products is None)
    density = WoodDensity.of(wood_density).settled(file.rows()) if models.needing("wood_density") else None

    stems, cut_out = None, None
    if models.stems:
        source = replace(models.stems, measured=read_measured(measured, first))
        top_diameter = 0 if top_diameter is None and "commercial_height" in first.table else top_diameter
        has_defect = "defect" in first.headers and volume is None
        stems = StemVolumes(source=source, stump=stump, top_diameter=top_diameter, seed=seed, has_defect=has_defect)
    if stems and products is not None:
        from stemwise.stand.log_yields import LogYields

        stems = LogYields.of(stems, first, every.trees, products, method, kerf, defects)
        cut_out = stems.defects
    yields: tuple[Yields, ...] = (*([stems] if stems else []), *models.equation_yields(seed, first))
    draws = int(np.clip(_HEIGHTS_TO_DRAW // max(every.gaps, 1), *_HEIGHT_DRAWS)) if filler else 0
    contributor = Contributor(yields, units, design, filler, density, DiameterClasses(class_width), draws, seed)
    outputs = Outputs(first.using(ages), sink, stems.source.measured if stems else None, cut_out)
    running = Running(contributor, every.tree_keys, outputs.uses)
    for read, rows in file:
        if len(worked := by_plot.placed(every, rows) if by_plot else every.placed(rows)):
            tasks = tasks_of(worked, _TASK_STEMS // (stems.forms if stems else 1))
            worked = running.add(run_tasks(contributor, tasks, say("Working out the trees"), threads=True))
        outputs.add_trees(read, running.tree_results(every_row(rows, worked, outputs.uses), labels_of(read.table)))
    outputs.require_matches()

    errors, variables = [account.error() for account in running.accounts], contributor.variables
    by_variable = dict(zip(variables, running.totals.plots[units["is_counted"].to_numpy()].T))
    notes = [*design_notes(layout, design, filler, by_plot is None), *time_notes(units, ages)]
    cautions, gains = (
        [*unfilled, *layout.cautions, *running.cautions()],
        None,
    )
    if stems:
        coverage, model = running.accounts[0].coverage, stems.source.model
        made = [bool(by_variable["logs", name].any()) for name in stems.products]
        notes += [*stems.notes(coverage.species), *coverage.notes(model)]
        cautions += coverage.cautions(model, has_errors=model.shape.variation is not None)
        cautions += stems.cautions(+coverage.species, np.asarray(running.possible), made)
        cautions += stems.source.breast_height_lines(first)
        gains = felling_gains(stems, running.accounts[0].trials[0]) if volume is None else None
    if stems and volume is not None:
        notes.append(say("The taper model gives `taper_volume` and any logs, and the equation gives `volume`."))
    notes += [*(note for each in models.equations for note in each.notes()), *(density.notes() if density else ())]
    if by_plot:
        notes[-1], cautions = by_plot.note, []
    preface = tuple(models.preface(layout.species, first))
    return Inventory(
        outputs["trees"],
        outputs.accounting(),
        outputs["set_aside"],
        (*outputs.reading(), *([stems.plan.products.reading] if stems and stems.plan else [])),
        (*preface, *notes),
        outputs.cautions(*cautions, *height_cautions(filler, first), *design_cautions(layout, design, units)),
        preface,
        stems,
        Estimator(layout, units, design, running.totals, errors, variables, contributor.classes, level),
        running.following,
        gains,
        by_plot is None,
    )


def _heights(
    file: PlotFile, layout: PlotLayout, models: Models, saved: "HeightModel | None", seed: int, can_do_without: bool
) -> tuple["HeightFiller | None", Models, list[str]]:
    """What fills the heights. If nothing can, the models that need none, and a caution if that is not all of them."""
    needing = models.needing("height")
    has_dead_gaps = any("biomass" in each.quantities for each in needing) and layout.plot_parts["dead_gaps"].sum() > 0
    if not (layout.gaps or has_dead_gaps):
        return None, models, []
    from stemwise.height.filling import height_filler

    try:
        return height_filler(file.rows(), file.first.breast_height, saved, seed), models, []
    except FitError as error:
        if not layout.gaps or not (models.stems or needing):
            return None, models, []
        problem = say("{count:,} trees have no height, and no height curve can be fitted.", count=layout.gaps)
        hint = say("Measure more heights, or give a saved height model with {option}.", option=Option("height"))
        if not can_do_without:
            raise DataError(problem, error.problem, hint) from error
        left_out = say("So whatever needs heights, such as volume by a taper model, is left out.")
        return None, models.without_heights(), [sentences(problem, error.problem, left_out, hint)]
