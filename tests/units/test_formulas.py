"""Textbook formulas on float32 data in SI, cgs and astronomers' units, against astropy."""

import astropy.units as u
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from astropy import constants

import arrayviz as av
from arrayviz import Quantity

NAMES = {**vars(constants), "e": constants.e.si, "np": np, "pi": np.pi, "u": u}
INPUTS = {
    "M": [1, 10] * u.Msun,
    "m": [1, 300] * u.Mearth,
    "R": [1, 8] * u.Rsun,
    "a": [1, 5] * u.AU,
    "r": [8, 20] * u.kpc,
    "d": [10, 3000] * u.Mpc,
    "L": [1, 3000] * u.Lsun,
    "F": [2, 50] * u.Unit("1e-15 erg/(s cm2)"),
    "S": [1, 40] * u.mJy,
    "T": [5772, 12000] * u.K,
    "v": [30, 220] * u.km / u.s,
    "nu": [600, 1500] * u.THz,
    "wave": [500, 900] * u.nm,
    "rho": [0.1, 500] * u.Msun / u.pc**3,
    "n": [1e3, 1e13] / u.cm**3,
    "E": [13.6, 10.2] * u.eV,
    "mu": [5.486e-4, 1.007] * u.u,
    "x": [0.5, 2] * u.AA,
    "H": [67, 73] * u.km / u.s / u.Mpc,
    "P": [1, 12] * u.yr,
}
# The formula, and the unit that people give its answer in.
FORMULAS = {
    "gravity": ("G * M * m / a**2", "N"),
    "gravity, constant last": ("M * m / a**2 * G", "N"),
    "potential energy": ("-G * M * m / a / 1e3", "J"),
    "galactic pull": ("G * M / r**2", "km/(s Myr)"),
    "tide": ("2 * G * M * R / a**3", "m/s2"),
    "Kepler": ("2 * pi * np.sqrt(a**3 / (G * (M + m)))", "yr"),
    "mass from an orbit": ("4 * pi**2 * a**3 / (G * P**2)", "Msun"),
    "escape speed": ("np.sqrt(2 * G * M / R)", "km/s"),
    "virial mass": ("5 * v**2 * r / G", "Msun"),
    "Hill radius": ("a * np.cbrt(m / (3 * M))", "AU"),
    "central pressure": ("3 * G * M**2 / (8 * pi * R**4)", "Pa"),
    "Kelvin-Helmholtz time": ("G * M**2 / (R * L)", "Myr"),
    "free-fall time": ("np.sqrt(3 * pi / (32 * G * rho))", "Myr"),
    "Jeans mass": ("(5 * k_B * T / (G * m_p)) ** 1.5 * (3 / (4 * pi * rho)) ** 0.5", "Msun"),
    "Bondi rate": ("4 * pi * G**2 * M**2 * rho / v**3", "Msun/yr"),
    "critical density": ("3 * H**2 / (8 * pi * G)", "g/cm3"),
    "mean density": ("M / (4 / 3 * pi * r**3)", "Msun/pc3"),
    "Schwarzschild radius": ("2 * G * M / c**2", "km"),
    "horizon area": ("16 * pi * (G * M / c**2) ** 2", "m2"),
    "Hawking temperature": ("hbar * c**3 / (8 * pi * G * M * k_B)", "K"),
    "Hawking power": ("hbar * c**6 / (15360 * pi * G**2 * M**2)", "W"),
    "Einstein angle": ("np.sqrt(4 * G * M / (c**2 * r))", ""),
    "gravitational waves": ("32 / 5 * G**4 / c**5 * (M * m) ** 2 * (M + m) / a**5", "W"),
    "chirp mass": ("(M * m) ** 0.6 / (M + m) ** 0.2 * G / c**3", "us"),
    "Eddington luminosity": ("4 * pi * G * M * m_p * c / sigma_T", "Lsun"),
    "Stefan-Boltzmann": ("4 * pi * R**2 * sigma_sb * T**4", "Lsun"),
    "effective temperature": ("(L / (4 * pi * R**2 * sigma_sb)) ** 0.25", "K"),
    "flux": ("L / (4 * pi * r**2)", "erg/(s cm2)"),
    "luminosity": ("4 * pi * d**2 * F", "Lsun"),
    "radio luminosity": ("4 * pi * d**2 * S", "W/Hz"),
    "mass-luminosity": ("L_sun * (M / M_sun) ** 3.5", "Lsun"),
    "Planck, frequency": ("2 * h * nu**3 / c**2 / np.expm1(h * nu / (k_B * T))", "W/(m2 Hz)"),
    "Planck, wavelength": ("2 * h * c**2 / wave**5 / np.expm1(h * c / (wave * k_B * T))", "W/m3"),
    "Rayleigh-Jeans": ("2 * nu**2 * k_B * T / c**2", "Jy"),
    "photon gas": ("pi**2 / 15 * (k_B * T) ** 4 / (hbar * c) ** 3", "J/m3"),
    "Saha": ("(2 * pi * mu * k_B * T / h**2) ** 1.5 * np.exp(-E / (k_B * T)) / n", ""),
    "Bohr radius": ("4 * pi * eps0 * hbar**2 / (mu * e**2)", "Angstrom"),
    "Rydberg energy": ("mu * e**4 / (8 * eps0**2 * h**2)", "eV"),
    "Thomson": ("8 * pi / 3 * (e**2 / (4 * pi * eps0 * mu * c**2)) ** 2", "barn"),
    "de Broglie": ("h / np.sqrt(2 * mu * E)", "nm"),
    "thermal wavelength": ("h / np.sqrt(2 * pi * mu * k_B * T)", "nm"),
    "particle in a box": ("h**2 / (8 * mu * x**2)", "eV"),
    "relativistic energy": ("np.sqrt((mu * v * c) ** 2 + (mu * c**2) ** 2)", "MeV"),
    "Maxwell": ("(mu / (2 * pi * k_B * T)) ** 1.5 * 4 * pi * (v / 30) ** 2", "s/km"),
    "Fermi energy": ("hbar**2 / (2 * mu) * (3 * pi**2 * n) ** (2 / 3)", "eV"),
    "plasma frequency": ("np.sqrt(n * e**2 / (eps0 * mu))", "MHz"),
    "Debye length": ("np.sqrt(eps0 * k_B * T / (n * e**2))", "cm"),
    "Coulomb": ("e**2 / (4 * pi * eps0 * x**2)", "N"),
}


# These meet no constant, so under jit they are the bare code, which overflows.
BARE = {("flux", "si"), ("flux", "cgs"), ("radio luminosity", "si")}
CASES = [(name, system) for name in FORMULAS for system in ("si", "cgs", "astronomy")]


def in_system(quantity, system):
    if system == "astronomy":
        return quantity
    return quantity.decompose(getattr(u, system).bases)


def prepared(name, system):
    """The formula as a function, its float32 arguments, and the answer in float64."""
    source, unit = FORMULAS[name]
    code = compile(source, name, "eval")
    inputs = {key: in_system(INPUTS[key], system) for key in INPUTS if key in code.co_names}

    def formula(arguments):
        return eval(code, NAMES | arguments).to(unit)

    arguments = {key: Quantity(jnp.asarray(q.value), q.unit) for key, q in inputs.items()}
    return formula, arguments, formula(inputs)


def assert_matches(result, expected):
    assert (result.dtype, result.unit) == (jnp.float32, expected.unit)
    np.testing.assert_allclose(result.to_astropy().value, expected.value, rtol=2e-5)


@pytest.mark.parametrize(("name", "system"), CASES)
def test_eagerly(name, system):
    formula, arguments, expected = prepared(name, system)
    assert_matches(formula(arguments), expected)


@pytest.mark.parametrize(
    ("name", "system"),
    [
        pytest.param(*case, marks=[pytest.mark.xfail(strict=True, reason="bare")] * (case in BARE))
        for case in CASES
    ],
)
def test_under_jit(name, system):
    formula, arguments, expected = prepared(name, system)
    function = jax.jit(formula)
    function(arguments)
    assert_matches(function(arguments), expected)


@pytest.mark.parametrize(("name", "system"), sorted(BARE))
def test_av_jit_has_no_exception(name, system):
    formula, arguments, expected = prepared(name, system)
    assert_matches(av.jit(formula)(arguments), expected)


def force(M, m, a):
    return (constants.G * M * m / a**2).to("N")


def scanned(*arguments):
    return jax.lax.scan(lambda _, each: (None, force(*each)), None, arguments)[1]


def branched(*arguments):
    return jax.lax.cond(True, force, lambda M, m, a: Quantity(M.value * 0, "N"), *arguments)


@pytest.mark.parametrize(
    "function",
    [jax.vmap(force), jax.jit(jax.vmap(force)), eqx.filter_jit(force), scanned, branched],
)
def test_in_transformations(function):
    _, arguments, expected = prepared("gravity", "si")
    assert_matches(function(*arguments.values()), expected)


@pytest.mark.parametrize("outer", [lambda f: f, jax.jit])
def test_derivatives(outer):
    point = [
        Quantity(jnp.float32(x), unit) for x, unit in ((2e30, "kg"), (6e24, "kg"), (1e11, "m"))
    ]
    newtons = constants.G.value * 2e30 * 6e24 / 1e22
    assert_matches(outer(av.grad(force, 2))(*point), -2 * newtons / 1e11 * u.N / u.m)
    assert_matches(outer(av.hessian(force, 2))(*point), 6 * newtons / 1e22 * u.N / u.m**2)
    slope = outer(jax.grad(jax.jit(lambda *x: force(*x).value), 1))
    assert float(slope(*point).value) == pytest.approx(newtons / 6e24, rel=1e-5)
    point[1] = 0 * point[1]
    assert float(slope(*point).value) == pytest.approx(newtons / 6e24, rel=1e-5)


@pytest.mark.parametrize("closed", ["M", "m", "a", "Mm", "Ma", "Mma"])
@pytest.mark.parametrize("M", [2e30, 1e21])
def test_data_that_a_jitted_function_closes_over(closed, M):
    inputs = {"M": M * u.kg, "m": 6e29 * u.kg, "a": 1.5e11 * u.m}
    given = {key: Quantity(jnp.float32(q.value), q.unit) for key, q in inputs.items()}
    fixed = {key: given.pop(key) for key in closed}
    assert_matches(jax.jit(lambda given: force(**given, **fixed))(given), force(**inputs))


def test_broadcast_batched_and_sharded_operands():
    M, m, a = np.array([[2e30], [4e30]]), np.array([6e24, 1e27, 3e23]), 1.5e11
    expected = force(M * u.kg, m * u.kg, a * u.m)
    M, m, a = (Quantity(jnp.asarray(x), unit) for x, unit in ((M, "kg"), (m, "kg"), (a, "m")))
    mesh, rows, whole = jax.make_mesh((2,), ("x",)), jax.P("x"), jax.P()
    assert_matches(jax.jit(force)(M, m, a), expected)
    assert_matches(jax.vmap(force, (0, None, None))(M[:, 0], m, a), expected)
    assert_matches(jax.vmap(force, (None, 0, None), 1)(M[:, 0], m, a), expected)
    M = jax.device_put(M, jax.NamedSharding(mesh, rows))
    mapped = jax.shard_map(force, mesh=mesh, in_specs=(rows, whole, whole), out_specs=rows)
    for function in (force, jax.jit(force), mapped, jax.jit(mapped)):
        assert_matches(function(M, m, a), expected)
    slope = jax.grad(lambda m: mapped(M, m, a).value.sum())
    with jax.set_mesh(mesh):
        np.testing.assert_allclose(slope(m).value, expected.value.sum(0) / m.value, rtol=1e-5)


def test_zeros_signs_and_infinities_in_a_product():
    def formula(x, y):
        return np.cbrt(-2 * constants.G * -x * y / (y * y - x * x)) ** 3

    values = [0, 3, -2, np.inf, np.nan]
    x, y = np.meshgrid(values, values)
    with np.errstate(all="ignore"):
        expected = formula(x * u.kg, y * u.kg)
    assert_matches(jax.jit(formula)(*(Quantity(jnp.asarray(v), "kg") for v in (x, y))), expected)


def test_a_long_chain_leaks_no_tracer():
    def chain(x, ratio):
        x = constants.G * x * ratio
        for _ in range(120):
            x = -np.sqrt(x * x) * ratio
        return x

    with jax.checking_leaks():
        result = jax.jit(chain)(Quantity(jnp.float32(2e30), "kg"), Quantity(jnp.float32(1), ""))
    assert_matches(result, -constants.G * 2e30 * u.kg)


@pytest.mark.parametrize("name", ["gravitational waves", "Saha", "Bohr radius", "mean density"])
def test_jitted_derivatives_of_si_data(name):
    formula, arguments, expected = prepared(name, "si")
    arguments = {key: q.ravel()[0] for key, q in arguments.items()}
    value, slopes = jax.jit(av.value_and_grad(formula))(arguments)
    assert_matches(value, expected.ravel()[0])
    point = {key: q.to_astropy().astype(float) for key, q in arguments.items()}
    for key, x in point.items():
        above, below = (formula(point | {key: x * (1 + step)}) for step in (1e-6, -1e-6))
        slope = (above - below) / (2e-6 * x)
        if abs(slope.value) > 1e-37:
            np.testing.assert_allclose(slopes[key].to_value(slope.unit), slope.value, rtol=1e-4)


def test_derivatives_beyond_float32_of_data_near_one():
    mass, x = Quantity(jnp.float32(2), "Msun"), Quantity(jnp.float32(2), "m")
    slope = av.jit(av.grad(lambda M: (constants.G * M**2 / (1 * u.AU)).to("erg")))(mass)
    assert_matches(slope, (4 * constants.G * u.Msun / u.AU).to("erg/Msun"))
    curvature = av.hessian(lambda x: constants.h**2 * x**3)(x)
    assert_matches(curvature, 12 * u.m * constants.h**2)


def test_a_linear_product_can_be_transposed():
    def pull(M, m):
        return force(Quantity(M, "kg"), Quantity(m, "kg"), Quantity(1e11, "m")).value

    @jax.custom_jvp
    def custom(M, m):
        return pull(M, m)

    custom.defjvp(lambda x, dx: (pull(*x), pull(dx[0], x[1]) + pull(x[0], dx[1])))
    M, m = jnp.float32(2e30), jnp.array([6e24, 1e25])
    by_M, by_m = jax.jit(jax.grad(lambda *x: custom(*x).sum(), (0, 1)))(M, m)
    np.testing.assert_allclose(by_M, constants.G.value * 1.6e25 / 1e22, rtol=1e-5)
    np.testing.assert_allclose(by_m, [constants.G.value * 2e30 / 1e22] * 2, rtol=1e-5)


def test_an_export_for_an_accelerator_has_no_float64():
    formula, arguments, expected = prepared("gravity", "si")
    function = jax.jit(lambda x: formula(x).value)
    for platform in ("cuda", "tpu"):
        assert (
            "f64" not in jax.export.export(function, platforms=[platform])(arguments).mlir_module()
        )
    both = jax.export.export(function, platforms=["cpu", "tpu"])(arguments)
    np.testing.assert_allclose(both.call(arguments), expected.value, rtol=2e-5)


def test_a_numpy_factor_that_is_changed_after_its_use():
    def weighted(M, m, a):
        weights = np.ones(2, np.float32)
        product = M * weights * m
        weights[:] = 5
        return (constants.G * product / a**2).to("N")

    _, arguments, expected = prepared("gravity", "si")
    assert_matches(jax.vmap(weighted)(*arguments.values())[:, 0], expected)


def test_an_eager_product_of_data_put_on_several_devices():
    _, arguments, expected = prepared("gravity", "si")
    everywhere = jax.NamedSharding(jax.make_mesh((2,), ("x",)), jax.P())
    assert_matches(force(*jax.device_put(list(arguments.values()), everywhere)), expected)
