"""The taper models that need no felled tree, by name."""

from collections.abc import Callable, Iterable
from functools import partial

from stemwise.core.errors import OptionError, require_choice
from stemwise.core.messages import say
from stemwise.ready_made.general import general_model
from stemwise.ready_made.model_words import BUILT_IN
from stemwise.ready_made.national.nordic import finland_model, norway_model
from stemwise.ready_made.national.us import us_model
from stemwise.ready_made.national.us_species import us_species
from stemwise.taper.model import TaperModel

_NORDIC = {"norway": norway_model, "finland": finland_model}


def built_in(
    name: str, *, division: str | int | None = None, planted: bool = False, breast_height: float | None = None
) -> TaperModel:
    """A taper model that comes with stemwise, with its source, bark basis, size range and errors.

    Parameters
    ----------
    name : {"general", "us", "norway", "finland"}
        "general" takes any species. The others know theirs by scientific name, common name or FIA code.
    division : str, optional
        For "us": an ecological division such as "220" or "M240", for the species that have an equation there.
    planted : bool
        For "us": loblolly and slash pine have their own equations for plantations.
    breast_height : float, optional
        For "general": where dbh is measured, in m. The default is 1.3.

    Returns
    -------
    TaperModel
        It takes and gives diameters in cm, heights in m and volumes in m3.

    Examples
    --------
    >>> us = sw.built_in("us", division="220")
    >>> volume = us.volume(dbh=30, height=22, species="red maple", bark="under")
    """
    require_choice(say("built-in model"), name := str(name).lower(), BUILT_IN)
    given = {"division": division, "planted": planted, "breast_height": breast_height}
    own = {"us": ("division", "planted"), "general": ("breast_height",)}.get(name, ())
    if refused := [keyword for keyword, value in given.items() if value and keyword not in own]:
        raise OptionError(say("The model {name} takes no {word!r}.", name=name, word=refused[0]))
    if name == "us":
        return us_model(str(division or "").strip().upper(), bool(planted))
    return general_model(breast_height or 1.3) if name == "general" else _NORDIC[name]()


def _with_words(name: str, *words: str) -> TaperModel:
    others = [word for word in words if word.lower() != "planted"]
    if refused := others[1:] if name == "us" else words:
        raise OptionError(say("The model {name} takes no {word!r}.", name=name, word=refused[0]))
    return built_in(name, division="".join(others), planted=len(others) < len(words))


BY_NAME: dict[str, Callable[..., TaperModel]] = {name: partial(_with_words, name) for name in BUILT_IN}


def national_models_for(labels: Iterable[str | None]) -> dict[str, list[str]]:
    """For each national model that has an equation of their own for any of these species, the labels of those."""
    namings = {"us": us_species().naming} | {name: model().known for name, model in _NORDIC.items()}
    named = [label for label in dict.fromkeys(labels) if label]
    matches = {name: {label: naming.match(label) for label in named} for name, naming in namings.items()}
    known = {
        name: [label for label, match in found.items() if match.place is not None and not match.note]
        for name, found in matches.items()
    }
    return {name: labels for name, labels in known.items() if labels}
