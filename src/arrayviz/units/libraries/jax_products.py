"""Products of traced float32 arrays, in more range than float32 has.

A traced product is the bare code's own, and remembers its factors. Once it meets a constant or a
conversion factor it is formed again from them by `jax_wide`. The compiler drops the first version,
which may have overflowed.
"""

import math
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from arrayviz.units.libraries import Rescaled
from arrayviz.units.libraries.jax_wide import Tree, evaluate
from arrayviz.units.libraries.ranges import SINGLE

DTYPES = (np.dtype(np.float32), np.dtype(jnp.bfloat16))
# Bounds the work of a long chain, and keeps a product of mantissas in range.
_HEAVIEST = 48
# Half of the range. Of a large scale this much stays pending: the data is often large as well.
_HEADROOM = 2.0**63


class Product(NamedTuple):
    """The positive `coefficient`, times `tree` evaluated on `arrays`."""

    tree: Tree
    arrays: tuple[Any, ...]
    coefficient: float = 1.0
    # The sum of the arrays' powers.
    degree: float = 1.0
    # A bound on the size of the tree, and on the power to which it raises a mantissa.
    weight: float = 1.0
    # Whether it has met a constant, so that the jaxpr need not be that of the bare code.
    wide: bool = False

    @property
    def is_linear(self) -> bool:
        return self.degree == self.weight == 1


# By the tracer's id, since tracers cannot be hashed. An entry goes with its tracer.
_PRODUCTS: dict[int, tuple[Any, Product]] = {}


def product_of(leaf: Any) -> Product | None:
    return _PRODUCTS[id(leaf)][1] if id(leaf) in _PRODUCTS else None


def _keep(result: Any, product: Product) -> Any:
    key = id(result)
    if 0 < product.coefficient < math.inf and not any(x is result for x in product.arrays):
        _PRODUCTS[key] = weakref.ref(result, lambda _: _PRODUCTS.pop(key, None)), product
    return result


def _is_number(leaf: Any) -> bool:
    return isinstance(leaf, (int, float, np.floating, np.integer))


def _part(leaf: Any) -> Product:
    # A NumPy array may be changed in place before the product is formed again.
    return product_of(leaf) or Product(None, (leaf.copy() if type(leaf) is np.ndarray else leaf,))


def remember(result: Any, name: str, leaves: Sequence[Any], powers: Sequence[float]) -> Any:
    """Note that `result` is the ufunc `name` of `leaves`, a product of these powers of them."""
    operands = list(zip(leaves, powers, strict=True))
    numbers = [(float(leaf), power) for leaf, power in operands if _is_number(leaf)]
    arrays = [leaf for leaf in leaves if not _is_number(leaf)]
    own = tuple(power for leaf, power in operands if not _is_number(leaf))
    parts = list(map(_part, arrays))
    wide = any(part.wide for part in parts)
    if _weight(parts, own) > _HEAVIEST:
        parts = [Product(None, (leaf,)) for leaf in arrays]
    factors = [*numbers, *zip((part.coefficient for part in parts), own, strict=True)]
    try:
        coefficient = math.prod(abs(number) ** power for number, power in factors)
    except ArithmeticError:
        return result
    if not parts or _weight(parts, own) > _HEAVIEST:
        return result
    # A factor or a sign adds no level, or a long chain of them would make the tree too deep.
    tree = parts[0].tree if own == (1,) else (name, own, tuple(part.tree for part in parts))
    if name == "negative" or any(number < 0 for number, _ in numbers):
        tree = tree[2][0] if tree and tree[0] == "negative" else ("negative", (1,), (tree,))
    degree = sum(part.degree * power for part, power in zip(parts, own, strict=True))
    weight = _weight(parts, own) + (len(own) == 1 and own != (1,))
    return _keep(result, Product(tree, _arrays(parts), coefficient, degree, weight, wide))


def remember_sum(result: Any, name: str, leaves: Sequence[Any]) -> Any:
    """The same for a sum of products. One with a plain array among its terms is in range."""
    parts = [
        Product(None, (np.float32(np.sign(leaf)),), abs(float(leaf)), 0, 1)
        if _is_number(leaf)
        else _part(leaf)
        for leaf in leaves
    ]
    first, second = parts
    weight = first.weight + second.weight
    if first.is_linear or second.is_linear or weight > _HEAVIEST / 4 or not first.coefficient:
        return result
    ratio = second.coefficient / first.coefficient * (1 if name == "add" else -1)
    if not 0 < abs(ratio) < math.inf:
        return result
    tree = ("add", (1.0, ratio), (first.tree, second.tree))
    degree, wide = max(first.degree, second.degree), first.wide or second.wide
    return _keep(result, Product(tree, _arrays(parts), first.coefficient, degree, weight, wide))


def _weight(parts: Sequence[Product], powers: Sequence[float]) -> float:
    return sum(part.weight * max(1, abs(p)) for part, p in zip(parts, powers, strict=True))


def _arrays(parts: Sequence[Product]) -> tuple[Any, ...]:
    return tuple(array for part in parts for array in part.arrays)


def _is_far(factor: float) -> bool:
    return not 1 / SINGLE.free <= factor <= SINGLE.free


def after_factor(result: Any, factor: float) -> Any:
    """Note a constant that was applied at once, as it is to an array that can be read."""
    product = product_of(result)
    return _keep(result, product._replace(wide=True)) if product and _is_far(factor) else result


def needing_range(leaf: Any, factor: float) -> Product | None:
    """The leaf's product, if it has met a constant or meets one in this factor."""
    product = product_of(leaf)
    if product is None or product.is_linear or not 0 < product.coefficient * factor < math.inf:
        return None
    return product if product.wide or _is_far(factor) else None


def rescaled(
    leaf: Any, product: Product, scale: float, typical: float, leaving: bool = False
) -> Rescaled:
    """The product with a part of its scale applied.

    The data may be near 1, or so far from it that the answer is. The part leaves room for both, and
    is larger when the product is `leaving` its trace, since no square of it is to come.
    """
    expected = scale * product.coefficient if typical == 1 else scale / typical
    if not 0 < expected < math.inf:
        return leaf, scale, typical
    least = min(expected, _HEADROOM) if expected > 1 and product.degree > 0 else 1.0
    most = SINGLE.moderate
    if leaving:
        # Less of a small scale, where too much would give zeros rather than inf.
        most = SINGLE.large if expected > 1 else _HEADROOM
    rest = expected / min(max(expected / least, 1 / most), most)
    if not _is_far(rest):
        rest = 1.0
    return formed_again(leaf, product, scale / rest), rest, rest / expected


def formed_again(leaf: Any, product: Product, factor: float, wide: bool = True) -> Any:
    """The product times a positive factor, right wherever the leaf's dtype can hold that."""
    coefficient = product.coefficient * factor
    result = evaluate(product.tree, product.arrays, coefficient, leaf.dtype)
    return _keep(result, product._replace(coefficient=coefficient, wide=wide))
