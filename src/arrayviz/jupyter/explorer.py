"""`av.explore`: the panel's viewer on ipywidgets, for front ends that have no panel."""

import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets as widgets
import numpy as np
from IPython.core.getipython import get_ipython

from arrayviz.arrays.brief import is_array, reason
from arrayviz.arrays.host_kernel import as_numbers
from arrayviz.arrays.preview import choose_slice
from arrayviz.arrays.records import Values
from arrayviz.jupyter.namespace import user_variables
from arrayviz.jupyter.panel.conversion import other_units
from arrayviz.jupyter.panel.encoding import texts_of
from arrayviz.jupyter.panel.protocol import Refusal
from arrayviz.jupyter.panel.viewing import View
from arrayviz.render import numbers
from arrayviz.render.arrays.labels import dtype_label, shortened
from arrayviz.render.arrays.plane import SCALES, plane_picture
from arrayviz.render.display import as_html
from arrayviz.render.nodes import Block, Line, Span, Stack, Table

_SAMPLES = (320, 512)
_PAGE = (12, 6)
_JUMPS = {"Next NaN": "bad", "Min": "minimum", "Max": "maximum"}
# A notebook shrinks the pictures of an output to fit, but not those inside a widget.
_STYLE = (
    "<style>.arrayviz-explorer img {max-width: 100%; height: auto}"
    ".arrayviz-explorer .widget-html-content {min-width: 0}</style>"
)


def explore(x: object) -> "Explorer":
    """Browses an array or a quantity: two axes at a time, on any colour scale, in any unit.

    If `x` is a variable, the explorer does not keep it alive once the variable is gone.
    """
    if not is_array(x):
        raise TypeError(f"explore needs an array or a quantity, not {type(x).__name__}.")
    return Explorer(x)


class Explorer(widgets.VBox):
    """Each axis has a slider. Together they are a cursor, whose plane is shown."""

    # For `close`, which also runs if the array is refused.
    _parts: Sequence[Any] = ()

    def __init__(self, array: object) -> None:
        view = View(array)
        self._array = _reference(array)
        self._busy = False
        shape, axes = view.shape, range(len(view.shape))
        shown = [axis for axis, held in enumerate(choose_slice(shape, shape)) if held is None]
        self.rows, self.columns = (
            widgets.Dropdown(
                description=name,
                options=[(f"axis {axis}", axis) for axis in axes],
                value=shown[side] if side < len(shown) else None,
                **_compact("150px"),
            )
            for side, name in enumerate(("Rows", "Columns"))
        )
        self.sliders = [
            widgets.IntSlider(description=f"axis {axis}", **_compact("420px")) for axis in axes
        ]
        modes = ["Heat map", "Values"] if view.is_numeric and shape else ["Values"]
        self.mode = widgets.Dropdown(options=modes, **_compact("100px"))
        self.scale = widgets.Dropdown(description="Colours", options=SCALES, **_compact("170px"))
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
            *[self.unit] * (view.unit is not None),
            *[self.scale] * view.is_numeric,
        ]
        choices = [*[self.rows, self.columns] * (len(shape) > 1), *self.jumps]
        bars = [widgets.HBox(bar, layout={"flex_flow": "row wrap"}) for bar in (settings, choices)]
        style = widgets.HTML(_STYLE, layout={"display": "none"})
        super().__init__([style, *bars, *self.sliders, self.picture])
        self.add_class("arrayviz-explorer")
        controls = [
            self.rows,
            self.columns,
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
        view = View(array, self.cut.value, self.unit.value)
        if len(view.shape) != len(self.sliders):
            raise Refusal(f"The shape has changed to {view.summary.shape}. Run the cell again.")
        if not math.prod(view.shape):
            raise Refusal(f"There are no elements: the shape is {view.shape}.")
        axes = [each.value for each in (self.rows, self.columns) if each.value is not None]
        for slider, length in zip(self.sliders, view.shape, strict=True):
            slider.max = length - 1
        notes = []
        if jump:
            found = view.find(jump, [slider.value for slider in self.sliders])
            notes = [Span("none found", "neutral")] * (found is None)
            for slider, index in zip(self.sliders, found or (), strict=False):
                slider.value = index
        plane = _Plane(view, axes, [slider.value for slider in self.sliders])
        body = plane.table() if self.mode.value == "Values" else plane.heat_map(self.scale.value)
        return Stack([Line([*plane.readout(), *notes]), body])


class _Plane:
    def __init__(self, view: View, axes: list[int], at: list[int]) -> None:
        self._view, self._axes, self._at = view, axes, at
        # The array's own indices of the rows and of the columns.
        self._indices = [*(view.selection[axis] for axis in axes), range(1), range(1)][:2]
        self._cursor = [*(at[axis] for axis in axes), 0, 0][:2]

    def _read(self, taken: Sequence[range]) -> Values:
        spans = [(index, 1, 1) for index in self._at]
        for axis, along in zip(self._axes, taken, strict=False):
            spans[axis] = (along.start, len(along), along.step)
        values = self._view.window(spans)
        values = values.T if self._axes != sorted(self._axes) else values
        return values.reshape([len(along) for along in taken])

    def _texts(self, taken: Sequence[range]) -> list[str]:
        values, digits = self._read(taken).ravel(), self._view.digits
        data = np.ma.getdata(values)
        texts = [f"{each:.{digits}g}" for each in data] if digits else texts_of(data)
        masks = np.ma.getmaskarray(values).tolist()
        return ["--" if masked is True else text for text, masked in zip(texts, masks, strict=True)]

    def readout(self) -> list[Span]:
        view = self._view
        index = [taken[at] for taken, at in zip(view.selection, self._at, strict=True)]
        (value,) = self._texts([range(at, at + 1) for at in self._cursor])
        return [
            Span(f"{dtype_label(view.summary)} {view.summary.shape}", "muted"),
            Span(f"{numbers.index(index)} = {value}", "code"),
            *([Span(view.unit, "unit")] if view.unit else []),
        ]

    def table(self) -> Block:
        rows, columns = (
            range(len(indices))[at - at % page :][:page]
            for indices, at, page in zip(self._indices, self._cursor, _PAGE, strict=True)
        )
        texts = iter(self._texts([rows, columns]))
        body = [
            [
                Span(str(self._indices[0][row]), "muted"),
                *(
                    Span(
                        shortened(next(texts), 60),
                        "highlight" if [row, column] == self._cursor else "plain",
                    )
                    for column in columns
                ),
            ]
            for row in rows
        ]
        header = ["", *(str(self._indices[1][column]) for column in columns)]
        return Table(header if len(self._axes) > 1 else [], body, "r" * len(header))

    def heat_map(self, scale: str) -> Block:
        taken = [
            range(0, len(indices), math.ceil(len(indices) / most))
            for indices, most in zip(self._indices, _SAMPLES, strict=True)
        ]
        values, layout = self._read(taken), self._view.layout()
        floats = as_numbers(np.ma.getdata(values).ravel()).astype(float).reshape(values.shape)
        held = [axis for axis in range(len(self._at)) if axis not in self._axes]
        bad = [
            [*((index[axis] + 0.5) / self._view.shape[axis] for axis in self._axes), 0.5][:2]
            for index in layout["bad"]
            if all(index[axis] == self._at[axis] for axis in held)
        ]
        masked = np.ma.MaskedArray(floats, np.ma.getmask(values))
        picture = plane_picture(masked, self._indices, layout["range"], scale, bad)
        steps = [along.step for along in taken]
        note = Span(f"1 in {steps[0]:,} × {steps[1]:,} shown: narrow the slice to see all", "muted")
        # In a narrow window the picture's own labels shrink with it.
        return Stack([picture, Line([Span(picture.alt, "muted"), *[note] * (steps != [1, 1])])])


def _compact(width: str) -> dict[str, Any]:
    # Less its margins.
    layout = {"width": width, "max_width": "calc(100% - 4px)"}
    return {"layout": layout, "style": {"description_width": "initial"}}


def _reference(array: object) -> Callable[[], object]:
    """ipywidgets keeps every widget for ever, so running a cell again would pile up its arrays."""
    shell = get_ipython()
    is_variable = shell and any(each is array for each in user_variables(shell).values())
    return weakref.ref(array) if is_variable and type(array).__weakrefoffset__ else lambda: array
