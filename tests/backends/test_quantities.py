import numpy as np
import pytest

import arrayviz as av
from tests.backends.libraries import LIBRARIES, needs


@pytest.mark.parametrize(
    ("library", "unit", "device"),
    [("pint", "km / s", "cpu"), ("unxt", "km / s", "cpu:0"), ("saiunit", "mV", "cpu:0")],
)
def test_unit_and_placement_of_the_array_inside(library, unit, device):
    quantity = LIBRARIES[library](np.ones(3, "float32"))
    for summary in (av.inspect(quantity), av.inspect({"q": quantity})["q"]):
        assert (summary.library, summary.unit, summary.placement.devices) == (
            library,
            unit,
            (device,),
        )


def test_a_python_number_inside():
    assert repr(av.inspect(needs("pint").Quantity(3, "degC"))).startswith("3  °C")


def test_an_unknown_quantity_is_not_taken_for_a_bare_array():
    class Length:
        unit = "m"

        def __array_namespace__(self):
            return np

    with pytest.raises(TypeError, match="got Length"):
        av.inspect(Length())


@pytest.mark.parametrize(("name", "unit"), [("radian", "rad"), ("UNITLESS", "")])
def test_saiunit_angles_keep_their_unit(name, unit):
    saiunit = needs("saiunit")
    assert av.inspect(saiunit.Quantity(np.ones(2), unit=getattr(saiunit, name))).unit == unit
