"""Taking in a file. It goes where it belongs, and one that cannot be used never displaces one that can."""

from pathlib import Path

from stemwise.core.errors import DataError, require_choice
from stemwise.core.messages import say
from stemwise.examples.plots import example_products
from stemwise.jobs.options.groups import Reading
from stemwise.jobs.options.kinds import File, Files
from stemwise.ready_made.opening import open_taper
from stemwise.store import load
from stemwise.tables.any_table import read_table
from stemwise.tables.formats.writing import write_table
from stemwise.tables.readings.form import load_readings
from stemwise.web.state.choosing import choose
from stemwise.web.state.form import Words
from stemwise.web.state.prices import Prices
from stemwise.web.state.reading import Upload, account_of, recognised
from stemwise.web.state.workspace import TurnedAway, Workspace
from stemwise.web.tabs import TABS

_WITH_UNITS = {"length": "length (m)", "min_top": "min_top (cm)", "trim": "trim (m)"}


def open_file(workspace: Workspace, tab: str, path: Path) -> str:
    """Gives the tab to show."""
    if path.suffix.lower() == ".toml":
        tab = tab if tab in TABS and "saved_reading" in TABS[tab].options else "inventory"
        return open_for(workspace, tab, "saved_reading", path) or tab
    file, here = recognised(path), TABS.get(tab)
    if file.tab == "models" and (file.headers == () or tab not in ("fit", "check")):
        return _open_model(workspace, tab, file)
    if file.tab == "prices" or (tab == "prices" and file.holds == "table"):
        return _open_prices(workspace, tab, file)
    is_unwanted = here and file.holds == "stems" and not {"stems", "table"} & set(here.reads_as)
    if not here or not here.table or is_unwanted:
        tab = file.tab or "check"
        if not file.tab:
            read_table(path)  # which says why it is no table
    form = workspace.forms[tab]
    is_mended = form.table and file.headers == form.table.headers
    if form.table and (
        error := account_of(path, form.kind_of(file), form.corrections if is_mended else {}).check.error
    ):
        workspace.turned_away = TurnedAway(tab, file, error)
        raise error
    take_table(workspace, tab, file)
    return tab


def open_for(workspace: Workspace, tab: str, option: str, path: Path) -> str | None:
    """A file for one of a tab's other options. Gives the tab to show, if it is another."""
    form, file = workspace.forms[tab], recognised(path)
    require_choice(say("option"), option, [name for name, each in form.options.items() if isinstance(each.kind, File)])
    if option == "products":
        return _open_prices(workspace, tab, file)
    if option == form.tab.taper:
        _open_model(workspace, tab, file)
        return None
    if option == "saved_reading":
        load_readings(path)
    elif file.tab == "models" and not file.headers:
        workspace.models.keep(path, path.name, load(path))
    else:
        encoding = Reading.parse({"encoding": form.words.get("encoding", [])})
        read_table(path, **encoding.reading)  # or else it is no table
    workspace.side_files.setdefault(option, []).append(str(path))
    earlier = form.words.get(option, []) if isinstance(form.options[option].kind, Files) else []
    if option != form.tab.table:  # a side table of the same name is a mended one
        earlier = [each for each in earlier if Path(each).name != path.name]
    form.put(option, [*earlier, str(path)])
    if option in ("saved_reading", "plots") and form.table and form.tab.runs_at_once:
        workspace.run(tab)
    return None


def take_table(workspace: Workspace, tab: str, file: Upload, corrections: Words | None = None) -> None:
    workspace.forms[tab].take(file, corrections)
    if file not in workspace.tables:
        workspace.tables.append(file)
    if not file.is_example:  # what came of the examples never serves real trees unasked
        workspace.models.chosen = [word for word in workspace.models.chosen if word != workspace.models.of_the_example]
        if workspace.prices.came_with_example:
            workspace.prices = Prices(workspace.new_folder)
    if TABS[tab].runs_at_once:
        workspace.run(tab)


def take_example(workspace: Workspace, tab: str) -> None:
    if tab == "prices" or ("products" in TABS[tab].options and not workspace.prices.path()):
        write_table(example_products().rename(_WITH_UNITS), path := workspace.new_folder() / "invented_prices.csv")
        workspace.prices.open(path)
        workspace.prices.came_with_example = tab != "prices"
    if tab in TABS and (example := TABS[tab].example):
        write_table(example.rows(), path := workspace.new_folder() / example.name)
        form = workspace.forms[tab]
        for name, declared in form.options.items():
            if declared.is_required and declared.kind.example and name not in (*form.words, form.tab.taper):
                form.enter(name, declared.kind.example)
        take_table(workspace, tab, recognised(path, is_example=True))


def _open_model(workspace: Workspace, tab: str, file: Upload) -> str:
    """A sheet is taken even if it does not open yet, since its controls can say what it does not state."""
    path, shelf = file.path, workspace.models
    if file.headers:
        if file.tab != "models":
            open_taper(path)
        workspace.side_files.setdefault("taper", []).append(str(path))
    else:
        name = getattr(model := load(path), "name", "")
        shelf.keep(path, say("{model}, from {file}", model=name, file=path.name) if name else path.name, model)
    takes_a_model = tab in TABS and TABS[tab].taper
    if shelf.is_taper(str(path)):
        choose(workspace, tab if takes_a_model else "inventory", takes_a_model or "taper", 0, str(path))
        return tab if takes_a_model or tab == "one_stem" else "models"
    choose(workspace, "predict", TABS["predict"].taper, 0, str(path))
    if tab != "predict":
        workspace.notice = say("{file} is not a taper model. It is kept on the Model tab.", file=path.name)
    return tab if takes_a_model else "models"


def _open_prices(workspace: Workspace, tab: str, file: Upload, anyway: bool = False) -> str:
    (prices := Prices(workspace.new_folder)).open(file.path)
    if prices.checked.error and any(map(any, workspace.prices.rows)) and not anyway:
        workspace.turned_away = TurnedAway("prices", file, prices.checked.error)
        raise prices.checked.error
    workspace.prices = prices
    return (
        tab
        if prices.checked.value and (tab == "one_stem" or (tab in TABS and "products" in TABS[tab].options))
        else "prices"
    )


def take_anyway(workspace: Workspace) -> str:
    """So that its reading can be corrected."""
    if workspace.turned_away is None:
        raise DataError(say("Open the file again."))
    tab, file, _ = workspace.turned_away
    if tab == "prices":
        return _open_prices(workspace, tab, file, anyway=True)
    take_table(workspace, tab, file)
    return tab
