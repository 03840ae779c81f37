"""What the general model cannot know, before and after upper diameters have told of a stand."""

from stemwise.core.messages import say, sentences

NOT_SEEN = say(
    "The general model was learned from pines, spruce, eucalypts and temperate broadleaves with one stem. It has not "
    "seen buttressed tropical trees, palms, or forked or open-grown trees."
)
_ONE_FORM = say(
    "All species but European birch get one form, and all get one bark, so a whole stand's volume can be a tenth or "
    "more off; upper diameters or a few felled trees cut that."
)
LIMITS = sentences(NOT_SEEN, _ONE_FORM)
