"""`av.explore`: the panel's viewer on ipywidgets, for front ends that have no panel."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets as widgets
from IPython.core.getipython import get_ipython

from arrayviz.arrays.brief import is_array, reason
from arrayviz.arrays.containers import is_container
from arrayviz.jupyter.explorer_plane import Plane
from arrayviz.jupyter.namespace import user_variables
from arrayviz.jupyter.panel.conversion import other_units
from arrayviz.jupyter.panel.places import axis_name
from arrayviz.jupyter.panel.protocol import Refusal
from arrayviz.jupyter.panel.survey import SCALES, Survey
from arrayviz.jupyter.panel.tables import view_of
from arrayviz.render.display import as_html
from arrayviz.render.nodes import Block, Line, Span, Stack

_MODES = {"Heat map": "heatmap", "Image": "image", "Line": "line", "Values": "grid"}
_JUMPS = {"Next NaN": "bad", "Min": "minimum", "Max": "maximum"}
# A notebook shrinks the pictures of an output to fit, but not those inside a widget.
_STYLE = (
    "<style>.arrayviz-explorer img {max-width: 100%; height: auto}"
    ".arrayviz-explorer .widget-html-content {min-width: 0}</style>"
)


def explore(x: object) -> "Explorer":
    """Browses an array, a quantity or a table: two axes at a time, on any scale, in any unit.

    It starts with the picture and the scale that the card of `x` has. If `x` is a variable, the
    explorer does not keep it alive once the variable is gone.

    Args:
        x: What to browse. Of one that is on disk or in Dask, only what is on show is read.

    >>> explorer = av.explore(np.arange(24.0).reshape(2, 3, 4) * u.km)
    >>> len(explorer.sliders)
    3
    """
    if not is_array(x):
        advice = " Pick one array of it, as in x[name]." * is_container(type(x))
        raise TypeError(f"explore needs an array or a quantity, not {type(x).__name__}.{advice}")
    return Explorer(x)


class Explorer(widgets.VBox):
    """Each axis has a slider. Together they are a cursor, whose plane is shown."""

    # For `close`, which also runs if the array is refused.
    _parts: Sequence[Any] = ()

    def __init__(self, array: object) -> None:
        view = view_of(array)
        self._array = _reference(array)
        self._busy = False
        shape, axes = view.shape, range(len(view.shape))
        start = Survey(view).start()
        rows, columns, *_ = *start.axes, None, None
        self.rows, self.columns, self.along = (
            widgets.Dropdown(
                description=name,
                options=[(axis_name(view, axis), axis) for axis in axes],
                value=chosen,
                **_compact("150px"),
            )
            for name, chosen in (("Rows", rows), ("Columns", columns), ("Along", start.along))
        )
        self.sliders = [
            widgets.IntSlider(at, max=at, description=axis_name(view, axis), **_compact("420px"))
            for axis, at in enumerate(start.at)
        ]
        modes = list(_MODES) if view.is_numeric and shape else ["Values"]
        has_colours = len(shape) > 2 and (3 in shape or 4 in shape)
        self.mode = widgets.Dropdown(
            options=[name for name in modes if name != "Image" or has_colours],
            value=next(name for name in modes if _MODES[name] == start.picture),
            **_compact("100px"),
        )
        self.scale = widgets.Dropdown(description="Scale", options=SCALES, **_compact("170px"))
        self.cut = widgets.Text(
            description="Slice",
            continuous_update=False,
            placeholder=", ".join(":" * len(shape)),
            **_compact("170px"),
        )
        self.unit = widgets.Combobox(
            description="Unit",
            options=other_units(view.unit) if view.unit else [],
            placeholder=view.unit or "",
            continuous_update=False,
            **_compact("170px"),
        )
        self.jumps = [widgets.Button(description=name, layout={"width": "auto"}) for name in _JUMPS]
        self.picture = widgets.HTML()
        settings = [
            self.mode,
            self.cut,
            *[self.unit] * (view.unit is not None and not view.summary.unit_error),
            *[self.scale] * view.is_numeric,
        ]
        has_choice = len(shape) > 1 and not view.columns
        choices = [*[self.rows, self.columns, self.along] * has_choice, *self.jumps]
        bars = [widgets.HBox(bar, layout={"flex_flow": "row wrap"}) for bar in (settings, choices)]
        style = widgets.HTML(_STYLE, layout={"display": "none"})
        super().__init__([style, *bars, *self.sliders, self.picture])
        self.add_class("arrayviz-explorer")
        controls = [
            self.rows,
            self.columns,
            self.along,
            self.mode,
            self.scale,
            self.cut,
            self.unit,
            *self.sliders,
        ]
        self._parts = [*controls, *self.jumps, *bars, style, self.picture]
        for control in controls:
            control.observe(self._on_change, "value")
        for button in self.jumps:
            button.on_click(lambda button: self._redraw(_JUMPS[button.description]))
        self._redraw()

    def close(self) -> None:
        """Closes every widget of the explorer, and lets go of the array."""
        self._array = lambda: None
        parts, self._parts = self._parts, ()
        extras = [each.layout for each in (*parts, self)] if parts else []
        extras += [each.style for each in parts if hasattr(each, "style")]
        for each in (*parts, *extras):
            each.close()
        super().close()

    def _on_change(self, change: Any) -> None:
        if self._busy:
            return
        if self.rows.value == self.columns.value and change.owner in (self.rows, self.columns):
            (self.columns if change.owner is self.rows else self.rows).value = change.old
        else:
            self._redraw()

    def _redraw(self, jump: str | None = None) -> None:
        self._busy = True
        try:
            shown = self._shown(jump)
        except Exception as error:
            shown = Line(
                [Span(str(error) if isinstance(error, Refusal) else reason(error), "warn")]
            )
        finally:
            self._busy = False
        self.picture.value = as_html(shown)

    def _shown(self, jump: str | None) -> Block:
        if (array := self._array()) is None:
            raise Refusal("The array has been deleted. Run the cell again.")
        view = view_of(array, self.cut.value, self.unit.value)
        if len(view.shape) != len(self.sliders):
            raise Refusal(f"The shape has changed to {view.summary.shape}. Run the cell again.")
        if not view.size:
            raise Refusal(f"There are no elements: the shape is {view.shape}.")
        axes = [each.value for each in (self.rows, self.columns) if each.value is not None]
        pairs = list(zip(self.sliders, view.selection, strict=True))
        at = [_position(slider, taken) for slider, taken in pairs]
        found = view.find(jump, at) if jump else None
        if found is not None:
            at = list(found)
            for (slider, taken), place in zip(pairs, at, strict=True):
                slider.value = taken[place]
        notes = [Span("none found", "neutral")] * bool(jump and found is None)
        plane = Plane(view, axes, at)
        return Stack([Line([*plane.readout(), *notes]), self._body(plane)])

    def _body(self, plane: Plane) -> Block:
        mode = _MODES[self.mode.value]
        for choice in (self.rows, self.columns, self.along):
            choice.layout.display = None if (choice is self.along) == (mode == "line") else "none"
        if mode == "grid":
            return plane.table()
        if mode == "line":
            return plane.lines(self.along.value, self.scale.value)
        return plane.picture(mode, self.scale.value)


def _position(slider: widgets.IntSlider, taken: range) -> int:
    """Fits a slider to the indices `taken`, and gives its place among them.

    A slider shows the array's own index, like the readout. One that is not taken becomes the first.
    """
    index = slider.value if slider.value in taken else taken[0]
    with slider.hold_trait_notifications():
        slider.min, slider.max = sorted((taken[0], taken[-1]))
        slider.step, slider.value = abs(taken.step), index
    return taken.index(index)


def _compact(width: str) -> dict[str, Any]:
    # Less its margins.
    layout = {"width": width, "max_width": "calc(100% - 4px)"}
    return {"layout": layout, "style": {"description_width": "initial"}}


def _reference(array: object) -> Callable[[], object]:
    """ipywidgets keeps every widget for ever, so running a cell again would pile up its arrays."""
    shell = get_ipython()
    is_variable = shell and any(each is array for each in user_variables(shell).values())
    return weakref.ref(array) if is_variable and type(array).__weakrefoffset__ else lambda: array
