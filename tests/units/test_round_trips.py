"""Random formulas through each of JAX's routes, against astropy in float64.

Wherever the answer fits float32 it must be right, on later calls as on the first, and the same for
equal quantities however they were made.
"""

import io
import random

import astropy.units as u
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from astropy import constants
from jax import lax
from jax.experimental import checkify
from jax.flatten_util import ravel_pytree

import arrayviz as av
from arrayviz import Quantity

# The unit that data is born in, and those that a formula may get it in.
KINDS = [
    ("Msun", ["kg", "g", "Msun"]),
    ("kpc", ["m", "cm", "pc"]),
    ("nm", ["m", "Angstrom"]),
    ("eV", ["J", "erg", "eV"]),
    ("u", ["kg", "g"]),
    ("THz", ["Hz", "THz"]),
]
CONSTANTS = ["c", "h", "G", "k_B", "m_e", "M_sun", "L_sun", "sigma_T"]
UNARY = [
    "({}) ** 2", "({}) ** 3", "np.sqrt({})", "np.cbrt({})", "({}) ** -1.5", "({}) ** 0.6",
    "1 / ({})", "({}).cgs", "({}).reshape(2, 1).T[0]", "np.cumsum({})", "({})[::-1]",
    "({}).sum() * ones", "np.linalg.norm({}) * ones", "np.sort({})",
]  # fmt: skip
# `a` and `b` have the same dimensions.
ALIKE = [
    "a + b", "np.hypot(a, b)", "np.maximum(a, b)", "np.where(a > b, a, b)",
    "np.where(mask, a, b)", "np.concatenate([a, b])[1:3]", "a * np.exp(-a / b)", "(a @ b) / a",
]  # fmt: skip
NAMES = {"np": np, "ones": np.ones(2), "mask": np.array([True, False]), **vars(constants)}


def source_of(rng, depth):
    """A formula in x whose value is positive, so that no digits cancel."""
    if depth == 0:
        return "x"
    inner, choice = source_of(rng, depth - 1), rng.random()
    if choice < 0.45:
        return rng.choice(UNARY).format(inner)
    if choice < 0.75:
        return f"({inner}) {rng.choice('*/')} {rng.choice(['x', *CONSTANTS])}"
    other = f"(y * {(k := rng.choice(CONSTANTS))} * 2.5 / {k}).si"
    return f"(lambda y: (lambda a, b: {rng.choice(ALIKE)})(y, {other}))({inner})"


def example(seed):
    """The formula, its argument made in two ways, and the answer and slope in float64."""
    rng = random.Random(seed)
    source = f"({source_of(rng, rng.randint(2, 4))}) * {rng.choice(CONSTANTS)}"
    born, units = rng.choice(KINDS)
    values, unit = np.float32([rng.uniform(1, 3), rng.uniform(4, 9)]), rng.choice(units)
    x = (values.astype(float) * u.Unit(born)).to(unit)
    try:
        with np.errstate(all="raise"):
            answer, nudged = (eval(source, NAMES | {"x": x * step}) for step in (1, 1 + 1e-7))
    except (ArithmeticError, u.UnitsError):
        return example(seed + 10**6)
    size = answer.value.max()
    if not 1e-140 < answer.value.min() < 1e140:
        return example(seed + 10**6)
    # A unit in which both the answer and its slope fit float32.
    target = u.Unit(float(f"{size / x.value[0] ** 0.5:.0e}") * answer.unit)

    def formula(x):
        return eval(source, NAMES | {"x": x}).to(target)

    formula.source = source
    made = Quantity(jnp.asarray(x.value), unit), Quantity(jnp.asarray(values), born).to(unit)
    change = (nudged - answer).to_value(target) / 1e-7
    return formula, made, answer.to(target), change


def then(first, second):
    return lambda x: second(first(x))


def on_shards(f):
    mesh = jax.sharding.Mesh(jax.devices()[:2], ("i",))
    return jax.shard_map(f, mesh=mesh, in_specs=jax.P(), out_specs=jax.P())


def with_rule(f):
    custom = jax.custom_jvp(f)
    custom.defjvp(lambda primals, tangents: jax.jvp(f, primals, tangents))
    return custom


def batched(vmap):
    return lambda f: lambda x: vmap(f)(np.stack([x, 2 * x]))[0]


def looped(f):
    def run(x):
        start = 0, np.zeros_like(f(x))
        return lax.while_loop(lambda s: s[0] < 2, lambda s: (s[0] + 1, s[1] + f(x) / 2), start)[1]

    return run


def restored(q):
    file = io.BytesIO()
    eqx.tree_serialise_leaves(file, q)
    file.seek(0)
    return eqx.tree_deserialise_leaves(file, Quantity(jnp.zeros(q.shape), q.unit))


identity = jax.jit(lambda y: y)
WAYS = {
    "eager": lambda f: f,
    "jit": jax.jit,
    "av.jit": av.jit,
    "nested jit": lambda f: jax.jit(then(jax.jit(f), identity)),
    "ahead of time": lambda f: lambda x: jax.jit(f).lower(x).compile()(x),
    "export": lambda f: lambda x: jax.export.export(jax.jit(f))(x).call(x),
    "vmap": batched(jax.vmap),
    "jit of vmap": lambda f: jax.jit(batched(jax.vmap)(f)),
    "filter_vmap": batched(eqx.filter_vmap),
    "filter_jit": eqx.filter_jit,
    "scan": lambda f: lambda x: lax.scan(lambda _, y: (f(y), f(y)), f(x), x[None])[0],
    "fori_loop": lambda f: lambda x: lax.fori_loop(0, 2, lambda _, y: f(x), f(2 * x)),
    "while_loop": then(looped, jax.jit),
    "cond": lambda f: lambda x: lax.cond(True, f, lambda x: np.zeros_like(f(x)), x),
    "checkpoint": jax.checkpoint,
    "shard_map": then(on_shards, jax.jit),
    "custom_jvp": with_rule,
    "checkify": lambda f: then(checkify.checkify(f), lambda pair: pair[1]),
    "partition": lambda f: then(f, lambda y: eqx.combine(*eqx.partition(y, eqx.is_array))),
    "tree.map": lambda f: lambda x: jax.tree.map(lambda a, b: (a + b) / 2, f(x), f(x)),
    "eval_shape": lambda f: (
        lambda x: jax.tree.unflatten(
            jax.tree.structure(jax.eval_shape(f, x)), jax.tree.leaves(f(x))
        )
    ),
    "saved": lambda f: lambda x: restored(f(restored(x))),
}


def total(f):
    return lambda x: f(x).value.sum()


def by_sgd(f):
    def slope(x):
        optimiser = optax.sgd(1.0)
        return -optimiser.update(jax.grad(total(f))(x), optimiser.init(x))[0]

    return slope


SLOPES = {
    "grad": lambda f: jax.grad(total(f)),
    "jit of grad": lambda f: jax.jit(jax.grad(total(f))),
    "grad of jit": lambda f: jax.grad(jax.jit(total(f))),
    "grad of checkpoint": lambda f: jax.jit(jax.grad(jax.checkpoint(total(f)))),
    "filter_grad": lambda f: eqx.filter_jit(eqx.filter_grad(total(f))),
    "vjp": lambda f: jax.jit(lambda x: jax.vjp(f, x)[1](np.ones_like(f(x)))[0]),
    "optax": then(by_sgd, jax.jit),
    "av.grad": lambda f: av.grad(lambda x: f(x).sum()),
}


def seeds(name, count):
    """Each route gets formulas of its own, so that together they cover many."""
    rng = random.Random(name)
    return [(name, rng.randrange(10**6)) for _ in range(count)]


@pytest.mark.parametrize(("way", "seed"), [case for way in WAYS for case in seeds(way, 3)])
def test_values(way, seed):
    formula, made, answer, _ = example(seed)
    function = WAYS[way](formula)
    for x in made:
        result = function(x)
        assert result.unit == answer.unit
        (leaf,) = jax.tree.leaves(result)
        assert leaf is result.value
        np.testing.assert_allclose(leaf, answer.value, 3e-5, err_msg=formula.source)


@pytest.mark.parametrize(("way", "seed"), [case for way in SLOPES for case in seeds(way, 3)])
def test_gradients(way, seed):
    formula, made, answer, change = example(seed)
    function = SLOPES[way](formula)
    for x in made:
        along_x = np.asarray(function(x).value, float) @ np.asarray(x.value, float)
        tolerance = 1e-4 * answer.value.sum()
        assert along_x == pytest.approx(change.sum(), abs=tolerance), formula.source


@pytest.mark.parametrize("seed", range(4))
def test_tangents(seed):
    formula, (x, _), answer, change = example(seed)
    tangent = jax.jit(lambda x: jax.jvp(formula, (x,), (x,))[1])(x)
    np.testing.assert_allclose(tangent.value, change, atol=1e-4 * answer.value.max())


SUN = Quantity(jnp.float32(1), "Msun").to("kg")


def test_what_jax_sees_is_the_value():
    assert SUN.stored.scale == 1
    assert float(ravel_pytree(SUN)[0][0]) == pytest.approx(1.98841e30)
    assert float(optax.tree.norm(SUN, ord=1)) == pytest.approx(1.98841e30)
    assert jax.tree.map(jnp.ones_like, SUN) == 1 * u.kg
    slope = jax.grad(lambda m: (m / constants.M_sun).to_value(""))(SUN)
    assert float(slope.value) == pytest.approx(5.02914e-31, rel=1e-5, abs=0)


def test_an_orbital_energy_whose_norm_passes_the_range():
    @jax.jit
    def energy(v, M, x):
        return (v**2 / 2 - constants.G * M / np.linalg.norm(x)).to("m2/s2")

    given = (10, "km/s"), (1e10, "Msun"), ([3e20, 0], "m")
    result = energy(*(Quantity(jnp.float32(value), unit) for value, unit in given))
    assert float(result.value) == pytest.approx(-4.37375e9, rel=1e-5)


def test_filter_vmap_of_a_converted_cube():
    volume = eqx.filter_vmap(lambda r: (r**3).to("cm3"))(Quantity(jnp.array([1e-10]), "pc"))
    np.testing.assert_allclose(volume.value, 2.938e25, rtol=1e-4)
