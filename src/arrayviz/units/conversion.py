"""Conversion between units: by a factor, through logarithms, or by an equivalency."""

import math
from typing import Any

import astropy.units as u

from arrayviz.units import rules, scaling
from arrayviz.units.libraries import SINGLE, library_of
from arrayviz.units.operands import split
from arrayviz.units.tags import ONE, Tag, tag_of, wrap

_DEX = tag_of(u.dex)
# Luminosities and masses are quoted in dex because they pass float32's range. Where the values
# cannot be read, that range is moved up to end at these, in SI units.
_LARGEST = {tag_of(u.W).dimensions: 1e48, tag_of(u.kg).dimensions: 1e46}
# Magnitudes are commonly near 20.
_TYPICAL_DIMMING = 1e8


def convert(leaf: Any, tag: Tag, target: Tag, equivalencies: Any = (), name: str = "to") -> Any:
    """The quantity in the target unit. Without a factor or an equivalency for it, it raises."""
    factor = rules.factor(tag, target)
    if factor is not None:
        if factor == 1:
            return wrap(leaf, target.scaled(tag.scale, tag.typical))
        scale = factor * tag.scale
        expected = _is_natural(leaf, tag, target, abs(scale))
        return scaling.scaled(leaf, target, scale, abs(scale) if expected else tag.typical)
    if getattr(leaf, "dtype", None) is not None and leaf.dtype.itemsize <= 2:
        # A formula's intermediate values need more range than 16 bits have.
        wide = convert(library_of((leaf,)).cast(leaf, "float32"), tag, target, equivalencies, name)
        values, scaled = wide._leaf, wide._tag
        if library_of((values,)).is_traced(values):
            values, scaled = scaling.times(values, scaled.scale), target
        return wrap(values, scaled).astype(leaf.dtype)
    if tag.logarithmic or target.logarithmic:
        converted = _logarithmic(leaf, tag, target, equivalencies)
    else:
        converted = _by_equivalency(leaf, tag, target, equivalencies)
    if converted is None:
        raise rules.mismatch(name, tag, target)
    return converted


def _is_natural(leaf: Any, tag: Tag, target: Tag, scale: float) -> bool:
    """Who converts kg to solar masses expects a value near 1; the other way, had one."""
    if abs(math.log(abs(target.size))) <= abs(math.log(abs(tag.size))):
        return False
    # A computed value may well go to a small unit, such as erg, and be huge in it.
    computed = tag.pending or library_of((leaf,)).is_product(leaf)
    return not computed or (target.size > 1 and scale < tag.typical)


def convert_on_request(leaf: Any, tag: Tag, target: Tag, equivalencies: Any) -> Any:
    """`convert` for `Quantity.to`, which also honours the globally enabled equivalencies."""
    if equivalencies is None or tag.dimensions == target.dimensions:
        return convert(leaf, tag, target)
    enabled = u.get_current_unit_registry().equivalencies
    if not library_of((leaf,)).is_traced(leaf):
        return convert(leaf, tag, target, [*equivalencies, *enabled])
    try:
        return convert(leaf, tag, target, equivalencies)
    except u.UnitConversionError as error:
        if not enabled:
            raise
        raise u.UnitConversionError(
            f"{error} Globally enabled equivalencies do not apply to traced values, since the"
            " compiled code would outlive them. Pass equivalencies= to .to()."
        ) from None


def _logarithmic(leaf: Any, tag: Tag, target: Tag, equivalencies: Any) -> Any:
    source, physical = (
        tag_of(each.unit.physical_unit) if each.logarithmic else each for each in (tag, target)
    )
    if source.dimensions == _DEX.dimensions or physical.dimensions == _DEX.dimensions:
        return None
    factor = rules.factor(source, physical)
    if tag.logarithmic:
        dex = scaling.times(leaf, rules.step(tag).size * tag.scale)
        if factor is not None and not target.logarithmic and rules.step(tag).size < 0:
            # A magnitude is a few decades at most, so the factor can wait. A dex may be 45.
            leaf, source = split(_power_of_ten(dex, source))  # type: ignore[assignment]
            return scaling.scaled(leaf, target, factor * source.scale, _TYPICAL_DIMMING)
        if factor is not None:
            dex = dex + math.log10(factor) if factor != 1 else dex
            return _from_dex(dex, target) if target.logarithmic else _power_of_ten(dex, target)
        leaf, source = split(_power_of_ten(dex, source))  # type: ignore[assignment]
    if factor is None:
        linear = _by_equivalency(leaf, source, physical, equivalencies)
        if linear is None or not target.logarithmic:
            return linear
        leaf, source, factor = linear._leaf, linear._tag, 1.0
    return _from_dex(scaling.logarithm("log10", leaf, factor * source.scale), target)


def _from_dex(dex: Any, target: Tag) -> Any:
    return wrap(scaling.times(dex, 1 / rules.step(target).size), target)


def _power_of_ten(dex: Any, target: Tag) -> Any:
    library = library_of((dex,))
    limits = scaling.limits_for(library, (dex,))
    shift = 0.0
    if library.is_traced(dex) and limits is SINGLE and target.dimensions in _LARGEST:
        largest = _LARGEST[target.dimensions] / target.size
        shift = max(0.0, math.ceil(math.log10(largest / limits.max)))
    elif (library.peak(dex) or 0) > -math.log10(limits.tiny):
        finite = library.function("where")(library.function("isfinite")(dex), dex, -math.inf)
        top = library.function("max")(finite)
        top = top if library.is_traced(top) else library.to_host(top)
        if not library.is_traced(top) and -math.log10(limits.tiny) < abs(float(top)) < 300:
            shift = float(round(float(top)))
    power = library.function("power")(10.0, dex - shift if shift else dex)
    return scaling.scaled(float(power) if type(dex) is float else power, target, 10.0**shift)


def _by_equivalency(leaf: Any, tag: Tag, target: Tag, equivalencies: Any) -> Any:
    for entry in equivalencies:
        if not isinstance(entry, (tuple, list)) or not 2 <= len(entry) <= 4:
            raise ValueError(
                f"Invalid equivalency entry {entry!r}: pass a list such as u.spectral()."
            )
        first, second, *functions = entry
        forward, backward = (functions[0], functions[-1]) if functions else (None, None)
        if second is None:
            # The unit counts as a number, in any power: dimensionless_angles.
            try:
                factor = (tag.unit / target.unit).decompose().decompose([first]).scale
            except u.UnitsError:
                continue
            return scaling.scaled(leaf, target, factor * tag.scale)
        for start, end, function in ((first, second, forward), (second, first, backward)):
            before, after = rules.factor(tag, tag_of(start)), rules.factor(tag_of(end), target)
            if before is not None and after is not None:
                # astropy's formula runs on a dimensionless Quantity, which keeps its constants
                # in range and the work on the device.
                number = scaling.scaled(leaf, ONE, before * tag.scale)
                result, result_tag = split(_formula(function, number))
                result_tag = result_tag or ONE
                return scaling.scaled(result, target, after * result_tag.scale)
    return None


def _formula(function: Any, number: Any) -> Any:
    if function is None:
        return number
    if getattr(function, "__name__", "") == "parallax_converter":
        # astropy's own assigns into a NumPy array.
        from arrayviz.units.dispatch.protocols import call

        return call("where", (number < 0, math.nan, 1 / number), {})
    return function(number)
