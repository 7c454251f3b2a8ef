"""What `%config ArrayViz` sets."""

from traitlets import Bool
from traitlets.config import Configurable


class ArrayViz(Configurable):
    """How arrays are displayed."""

    cards = Bool(True, help="Show arrays and quantities as cards.").tag(config=True)
    trees = Bool(True, help="Show containers that hold arrays as tables.").tag(config=True)
    override = Bool(
        False, help="Show cards and tables even where a printer is registered, such as treescope's."
    ).tag(config=True)
    pictures = Bool(True, help="Draw a plot and a histogram on each card.").tag(config=True)
    history = Bool(
        True, help="Show on the card of a cell's output its dtype steps, jaxpr and hazards."
    ).tag(config=True)
