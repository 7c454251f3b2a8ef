"""Quantities in JAX's transformations, optax and equinox."""

import astropy.units as u
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from astropy.constants import G, M_sun, h, k_B
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import arrayviz as av
from arrayviz import Quantity


def Q(value, unit):
    return Quantity(jnp.asarray(value, float), unit)


def assert_close(result, value, unit):
    assert result.unit == u.Unit(unit)
    np.testing.assert_allclose(result.to_astropy().value, value, rtol=1e-5)


@pytest.mark.parametrize(
    "source",
    [
        "x + y", "x * y / y", "0.5 * x * y**2", "x - 0", "x * 1e6", "2 / x", "x > y", "-x",
        "np.sqrt(x * y).mean()", "np.concatenate([x, y])", "np.where(x > y, x, 0)", "x @ y",
        "x.at[0].set(y[1])", "x.reshape(3, 1).T", "np.linalg.norm(x)", "np.exp(x / y)", "x**1.5",
        "np.clip(x, y, None)", "x.astype('float16')", "np.floor(x)", "np.std(x, axis=0)",
    ],
)  # fmt: skip
def test_same_jaxpr_as_bare_code(source):
    x = jnp.ones(3)
    bare = jax.make_jaxpr(eval(f"lambda x, y: {source}", {"np": jnp}))(x, x)
    ours = jax.make_jaxpr(eval(f"lambda x, y: {source}", {"np": np}))(Q(x, "J"), Q(x, "N m"))
    assert str(ours) == str(bare)


def test_equal_units_do_not_retrace():
    traces = []
    double = jax.jit(lambda q: traces.append(q.unit) or 2 * q)
    for unit in ("J", "N m", u.kg * u.m**2 / u.s**2, "W s", "1e7 erg"):
        assert_close(double(Q(1, unit)), 2, "J")
    assert len(traces) == 1
    assert hash(jax.tree.structure(Q(1, "J"))) == hash(jax.tree.structure(Q(1, "N m")))
    assert_close(double(Q(1, "erg")), 2, "erg")
    assert_close(double(Q(1, "mag(AB)")), 2, u.mag(u.AB**2))
    assert double(Q(1, "mag(ST)")).unit == u.mag(u.ST**2)


def test_vmap_and_eval_shape():
    speeds = jax.vmap(lambda x, t: x / t, in_axes=(0, None))(Q([2, 4], "m"), Q(2, "s"))
    assert_close(speeds, [1, 2], "m/s")
    assert_close(jax.vmap(lambda x: x * h)(Quantity([1e34, 2e34], "Hz")), [6.62607, 13.25214], "J")
    shape = jax.eval_shape(lambda x: (x * h**2)[None], Q([2, 4], "m"))
    assert (shape.shape, shape.dtype, shape.unit) == ((1, 2), jnp.float32, u.m * h.unit**2)
    assert "ShapeDtypeStruct" in repr(shape)
    assert jax.eval_shape(lambda x: x.sum(), shape).shape == ()


@pytest.mark.parametrize("leaf", [None, object(), "text", 0, True, (1, 2)])
def test_any_leaf_survives(leaf):
    for q in (Q(1, "m"), Q(1, "m") * 1e30):
        structure = jax.tree.structure(q)
        rebuilt = structure.unflatten([leaf])
        assert rebuilt.stored.leaf is leaf
        assert jax.tree.structure(rebuilt, is_leaf=lambda x: x is leaf) == structure
        assert repr(rebuilt).startswith("Quantity(")


@pytest.mark.parametrize("outer", [lambda f: f, jax.jit])
def test_orbit_carries_keep_their_structure(outer):
    dt = Quantity(1, "d")

    def pull(r):
        return -G * M_sun * r / np.linalg.norm(r) ** 3

    def step(state, _):
        r, v, a = state
        v = v + a * dt / 2
        r = r + v * dt
        a = pull(r).to(a.unit)
        return (r, (a * dt / 2 + v).to(v.unit), a), r

    def orbit(r, v):
        return jax.lax.scan(step, (r, v, np.zeros_like(pull(r))), length=365)[1]

    path = outer(orbit)(Q([1, 0], "AU"), Q([0, 29.785], "km/s"))
    np.testing.assert_allclose(np.linalg.norm(path, axis=1).to_value("AU"), 1, atol=0.02)


def test_constants_in_branches_and_loops():
    thermal = jax.lax.cond(True, lambda t: k_B * t, lambda t: Q(0, "J"), Q(300, "K"))
    assert_close(thermal, 4.141947e-21, "J")
    photon = jax.lax.cond(True, lambda nu: h * nu, lambda nu: Q(0, "J"), Q(1e15, "Hz"))
    assert_close(photon, 6.62607e-19, "J")
    total, _ = jax.lax.scan(lambda e, nu: (e + h * nu, None), Q(0, "J"), Q([1e14, 2e14], "Hz"))
    assert_close(total, 1.98782e-19, "J")


def test_loops_under_av_jit_carry_any_magnitude():
    @av.jit
    def loops(energy, mass, steps):
        cooling = lambda _, e: e * 0.5 - Quantity(1e42, "erg")  # noqa: E731
        return (
            jax.lax.fori_loop(0, 2, cooling, energy),
            jax.lax.while_loop(lambda m: m > Quantity(1e39, "g"), lambda m: m / 2, mass),
            jax.lax.scan(lambda m, dm: (m + dm, m), mass, steps),
            jax.lax.cond(mass > 0, lambda: mass, lambda: np.zeros_like(mass)),
        )

    arguments = Quantity(1e44, "erg"), Q(1e6, "Msun").to("g"), Q([1e6, 1e6], "Msun")
    cooled, shrunk, (grown, history), chosen = loops(*arguments)
    assert_close(cooled, 2.35e43, "erg")
    assert_close(shrunk, 9.94205e38, "g")
    assert_close(grown, 3 * 1.98841e39, "g")
    assert_close(history, [1.98841e39, 2 * 1.98841e39], "g")
    assert_close(chosen, 1.98841e39, "g")


def test_flattening_computes_nothing():
    energy = Q([1e14, 2e14], "Hz") * h
    assert not jax.make_jaxpr(lambda: jax.tree.leaves(energy) is None)().eqns


def test_sharding():
    mesh = Mesh(np.array(jax.devices()[:4]), "x")
    sharding = NamedSharding(mesh, PartitionSpec("x"))
    q = jax.device_put(Q(np.arange(8), "km"), sharding)
    assert q.sharding == sharding
    assert np.sqrt(q * G + 1 * u.m * G).sharding.is_equivalent_to(sharding, 1)
    total = jax.shard_map(
        lambda x: jax.lax.psum(x.to("m").sum(), "x"),
        mesh=mesh,
        in_specs=PartitionSpec("x"),
        out_specs=PartitionSpec(),
    )
    assert_close(total(q), 28000, "m")
    assert_close((q * 1e40).to("pc").max(), 2.268545e27, "pc")


def test_results_stay_on_the_device():
    device = jax.devices()[3]
    q = Quantity([1, 2], "km").to_device(device)
    for result in (
        q,
        G * q,
        np.concatenate([[1] * u.m, q]),
        q.to("Hz", u.spectral()),
        q.at[0].set(0),
    ):
        assert result.device == device
    assert isinstance(q.to_device("cpu").value, np.ndarray)


@pytest.mark.parametrize("optimiser", [optax.adam(0.1), optax.lbfgs()], ids=["adam", "lbfgs"])
def test_optax_fit(optimiser):
    t = Q([0, 1, 2, 3], "s")
    x = Q([100, 300, 500, 700], "cm")

    def loss(p):
        return np.mean(((p["x"] + p["v"] * t - x) / Quantity(1, "m")) ** 2).to_value("")

    @jax.jit
    def step(p, state):
        value, grad = jax.value_and_grad(loss)(p)
        extra = {"value": value, "grad": grad, "value_fn": loss}
        updates, state = optax.with_extra_args_support(optimiser).update(grad, state, p, **extra)
        return optax.apply_updates(p, updates), state

    p = {"x": Q(0, "m"), "v": Q(0, "m/s")}
    state = optimiser.init(p)
    for _ in range(300):
        p, state = step(p, state)
    assert p["x"].to_value("m") == pytest.approx(1, abs=1e-3)
    assert p["v"].to_value("m/s") == pytest.approx(2, abs=1e-3)


def test_equinox_module():
    class Spring(eqx.Module):
        k: Quantity

        def __call__(self, x):
            return (self.k * x**2 / 2).to("J")

    spring = Spring(Q(4, "N/m"))
    assert_close(eqx.filter_jit(spring)(Q(50, "cm")), 0.5, "J")
    assert_close(av.grad(lambda s: s(Q(50, "cm")))(spring).k, 0.125, "J m / N")
    grads = eqx.filter_grad(lambda s: s(Q(50, "cm")).value)(spring)
    assert_close(eqx.apply_updates(spring, grads).k, 4.125, "N/m")
    assert "N / m" in repr(spring)


def test_derivatives_over_pytrees():
    def f(p, scale):
        return {"area": p["x"] ** 2 * scale, "speed": p["x"] / p["t"], "n": scale * 2}

    p = {"x": Q([1, 2], "m"), "t": Quantity(2, "s")}
    for jacobian in (av.jacfwd, av.jacrev):
        result = jax.jit(jacobian(f, argnums=(0, 1)))(p, 3.0)
        assert_close(result["area"][0]["x"], [[6, 0], [0, 12]], "m")
        assert_close(result["area"][1], [1, 4], "m2")
        assert_close(result["speed"][0]["t"], [-0.25, -0.5], "m/s2")
        assert_close(result["n"][0]["t"], 0, "1/s")
        assert result["n"][1] == 2
    hessian = av.hessian(lambda p: (p["x"] ** 2).sum() / p["t"])(p)
    assert_close(hessian["x"]["t"], [-0.5, -1], "m/s2")
    assert_close(hessian["t"]["t"], 1.25, "m2/s3")


def test_value_aux_and_higher_order():
    (value, aux), slope = av.value_and_grad(lambda x: (x**2, x.to("cm")), has_aux=True)(Q(3, "m"))
    assert_close(value, 9, "m2")
    assert_close(aux, 300, "cm")
    assert_close(slope, 6, "m")
    assert_close(av.grad(av.grad(lambda x: x**3))(2 * u.m), 12, "m")
    assert_close(av.grad(lambda w: np.sin(w))(Q(0, "deg")), np.pi / 180, "1/deg")
    assert_close(av.grad(lambda m: m.to("Jy"))(Q(20, "mag(AB)")), -3.344077e-5, "Jy/mag")
    assert av.grad(lambda x: x**2)(3.0) == 6
    with pytest.raises(TypeError, match="scalar"):
        av.grad(lambda x: x)(Q([1, 2], "m"))


def test_jaxs_own_derivatives_of_a_product_with_a_constant():
    def energy(t):
        return k_B * t

    t = Q([1, 2], "K")
    for value in (*jax.jvp(energy, (t,), (t,)), jax.linearize(energy, t)[1](t)):
        assert_close(value, [k_B.value, 2 * k_B.value], "J")
    slopes = jax.jacfwd(lambda x: energy(Quantity(x, "K")))(t.value)
    assert_close(slopes, np.eye(2) * k_B.value, "J")
