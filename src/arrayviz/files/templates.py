"""`like=`: the leaves of a file in the structure, units, dtypes and places of a template."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import astropy.units as u
import numpy as np

from arrayviz.arrays.containers import is_torch_module
from arrayviz.arrays.records import Values
from arrayviz.backends import HOST, Library, library_for, library_named
from arrayviz.backends.dtypes import PYTHON_NUMBERS, Array, double_of, is_inexact, numpy_dtype
from arrayviz.files.contents import DType, widened
from arrayviz.files.leaves import Loaded, beyond_dtype, is_random_key, restored
from arrayviz.files.trees import Keys, level_of, path_text
from arrayviz.units import rules
from arrayviz.units.dispatch.calls import as_operand
from arrayviz.units.dispatch.conversion import convert
from arrayviz.units.operands import has_unit
from arrayviz.units.range import eager, limits
from arrayviz.units.tags import ONE, Tag, tag_of, tagged

_MOST_NAMED = 5


def filled(template: object, tree: object, path: Path) -> object:
    """Raises, with the file and the path in it, where the two do not match."""
    found, wanted = dict(_leaves(tree)), dict(_leaves(template))
    if any(is_torch_module(type(leaf)) for leaf in wanted.values()):
        raise ValueError(f"Cannot load {path} into a torch module: pass its state_dict().")
    sources = _matched(list(wanted), list(found))
    used = set(sources.values())
    missing = [keys for keys, leaf in wanted.items() if keys not in sources and _is_data(leaf)]
    extra = [keys for keys, leaf in found.items() if keys not in used and leaf is not None]
    if missing or extra:
        causes = _listed("the file lacks", missing) + _listed("the template lacks", extra)
        raise ValueError(f"Cannot load {path}: {', and '.join(causes)}.")

    def fill(node: object, keys: Keys) -> object:
        if level := level_of(node):
            return level.rebuild([fill(x, (*keys, key)) for key, x in level.children.items()])
        try:
            return _like(node, found[sources[keys]]) if keys in sources else node
        except (TypeError, ValueError) as error:
            kind = u.UnitConversionError if isinstance(error, u.UnitsError) else ValueError
            cause = str(error).rstrip(".")
            raise kind(f"Cannot load {path}: at {path_text(keys)}, {cause}.") from None

    return fill(template, ())


def _leaves(node: object, keys: Keys = ()) -> Iterator[tuple[Keys, object]]:
    if (level := level_of(node)) is None:
        yield keys, node
        return
    for key, child in level.children.items():
        yield from _leaves(child, (*keys, key))


def _matched(wanted: list[Keys], found: list[Keys]) -> dict[Keys, Keys]:
    """For each path of the template, the file's. Other programs write `a.0.b` or `A/0/B`."""
    exact = set(wanted) & set(found)
    if not exact and wanted == [()] and len(found) == 1:
        return {(): found[0]}
    alike: dict[str, tuple[list[Keys], list[Keys]]] = defaultdict(lambda: ([], []))
    for side, paths in enumerate((wanted, found)):
        for keys in paths:
            if keys not in exact:
                alike[".".join(map(str, keys)).replace("/", ".").casefold()][side].append(keys)
    pairs = {ours[0]: theirs[0] for ours, theirs in alike.values() if len(ours) == len(theirs) == 1}
    return {keys: keys for keys in exact} | pairs


def _listed(cause: str, paths: list[Keys]) -> list[str]:
    more = f" and {len(paths) - _MOST_NAMED} more" * (len(paths) > _MOST_NAMED)
    return [f"{cause} {', '.join(map(path_text, paths[:_MOST_NAMED]))}{more}"] if paths else []


def _is_data(leaf: object) -> bool:
    """What is not, such as a model's activation function, stays as the template has it."""
    return type(leaf) in PYTHON_NUMBERS or hasattr(leaf, "shape") or has_unit(leaf)


def _like(template: Any, leaf: Any) -> object:
    if type(leaf) in PYTHON_NUMBERS:
        if type(leaf) is type(template):
            return leaf
        leaf = Loaded(np.asarray(leaf), None, {})
    if _is_data(template) != (type(leaf) is Loaded):
        found = "an array" if type(leaf) is Loaded else repr(leaf)
        raise ValueError(f"the file has {found} and the template a {type(template).__name__}")
    if type(leaf) is not Loaded:
        return template if leaf is None else leaf
    operand = as_operand(template) if has_unit(template) else tagged(template, None)
    array, tag = operand._leaf, operand._tag
    library = library_for(type(array)) or _library_of_shape(array)  # type: ignore[arg-type]
    if "key" in leaf.note or (library.name == "jax" and is_random_key(array)):
        return _random_key(array, leaf)
    if leaf.values.shape != tuple(np.shape(array)):
        raise ValueError(
            f"the file has shape {leaf.values.shape} and the template {tuple(np.shape(array))}"
        )
    if np.ma.isMaskedArray(leaf.values):
        raise ValueError("the file has missing values, which the template has no place for")
    values = _in_unit(leaf, tag)
    if type(template) is not type(array) and isinstance(template, u.Quantity):
        return u.Quantity(_cast(values, template.dtype), tag.unit, template.dtype, subok=True)
    if type(array) in PYTHON_NUMBERS:
        number = _cast(values, np.dtype(type(array))).item()
        return tagged(number, tag) if tag else number
    dtype = numpy_dtype(array.dtype)
    if tag and is_inexact(dtype) and values.dtype != dtype:
        wide = _cast(values, double_of(dtype))
        limits.refuse_epochs(wide, tag, dtype)
        quantity = beyond_dtype(wide, dtype, tag, HOST)
        return eager.with_leaf(quantity, lambda narrow: _placed(narrow, array, library))
    result = _placed(_cast(values, dtype), array, library)
    return tagged(result, tag) if tag else result


def _library_of_shape(array: object) -> Library:
    """`jax.eval_shape` makes a template that has no values."""
    jax = sys.modules.get("jax")
    if jax and isinstance(array, jax.ShapeDtypeStruct):
        return library_named("jax")
    raise TypeError(f"the template has a {type(array).__name__}, which av.load cannot make")


def _random_key(template: Array, leaf: Loaded) -> object:
    key: Any = restored(leaf)
    if "key" not in leaf.note or (key.dtype, key.shape) != (template.dtype, np.shape(template)):
        raise ValueError("the file and the template do not have the same kind of random key")
    return _placed(key, template, library_named("jax"))


def _in_unit(leaf: Loaded, tag: Tag | None) -> Values:
    """The file's values in the template's unit. A bare array is dimensionless."""
    own = None if leaf.unit is None else tag_of(leaf.unit)
    if rules.factor(own or ONE, tag or ONE) == 1:
        return leaf.values
    # Radians or per cent in place of a bare array would convert, but be a surprise.
    if own is None or tag is None or own.dimensions != tag.dimensions:
        ours, theirs = (each.describe() if each else "no unit" for each in (own, tag))
        raise u.UnitConversionError(f"the file has {ours} and the template {theirs}")
    wide = leaf.values.astype(double_of(leaf.values.dtype))
    return np.asarray(convert(tagged(wide, own), tag)._leaf)


def _cast(values: Values, dtype: DType) -> Values:
    """A float is rounded, as the template asks. Any other change of a value is an error."""
    if values.dtype == dtype or values.dtype.kind == dtype.kind == "U":
        return values
    kinds = widened(values.dtype).kind + widened(dtype).kind
    if set(kinds) <= set("biufc") and (kinds[0] != "c" or kinds[1] == "c"):
        with np.errstate(all="ignore"):
            cast = values.astype(dtype)
            if is_inexact(dtype):
                vanishes = values.any() and not cast.any()
                holds = not vanishes and np.array_equal(np.isfinite(cast), np.isfinite(values))
            else:
                holds = np.array_equal(cast, values)
        if holds:
            return cast
    raise ValueError(f"the file's {values.dtype} values do not fit the template's {dtype}")


def _placed(values: Array, template: Array, library: Library) -> Array:
    if library is HOST:
        return values[()] if isinstance(template, np.generic) else values
    if library.name == "jax":
        # A weak type and a free placement are kept, or a jitted step would compile again.
        is_weak = getattr(template, "weak_type", False) and not values.ndim
        sharding = template.sharding if getattr(template, "committed", True) else None
        return library.to_device(values.item() if is_weak else values, sharding)
    array = library.to_device(values, template.device)
    if library.name != "torch":
        return array
    parameter = sys.modules["torch"].nn.Parameter
    if isinstance(template, parameter):
        return parameter(array, template.requires_grad)
    return array.requires_grad_(template.requires_grad)
