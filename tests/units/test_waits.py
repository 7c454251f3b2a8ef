"""How often eager code waits for a device. An array on two devices is read as on an accelerator."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from astropy.constants import G

from arrayviz import Quantity
from arrayviz.backends import jax as jax_library

EVERYWHERE = jax.NamedSharding(jax.sharding.Mesh(jax.devices()[:2], ("x",)), jax.P())


def on_devices(value, unit):
    return Quantity(jax.device_put(jnp.float32([value, 2 * value]), EVERYWHERE), unit)


@pytest.fixture
def reads(monkeypatch):
    seen, device_get = [], jax.device_get
    monkeypatch.setattr(jax, "device_get", lambda tree: seen.append(None) or device_get(tree))
    with jax.transfer_guard_device_to_host("disallow"):
        yield seen


def test_a_loop_on_ordinary_data_reads_each_given_array_once(reads):
    x, v, k = on_devices(1, "m"), on_devices(1, "m/s"), on_devices(1, "1/s2")
    dt = Quantity(0.01, "s")
    for _ in range(200):
        v = v - k * x * dt
        x = np.maximum(x + v * dt, -x)
    assert len(reads) <= 3


def test_sums_and_results_of_jit_are_not_read(reads):
    x = on_devices(1, "m")
    y = jax.jit(lambda x: x)(x)
    assert ((x + x).sum() + np.sqrt(y * y).mean()).unit == "m"
    assert not reads


def test_far_values_are_read_through_the_transfer_guard(reads):
    force = G * on_devices(2e30, "kg") * on_devices(6e24, "kg") / on_devices(1.5e11, "m") ** 2
    assert force.sharding == EVERYWHERE
    assert 0 < len(reads) <= 5
    np.testing.assert_allclose(jax.device_get(force.to_value("N")), 3.5596e22, rtol=1e-4)


def test_a_device_without_float64_borrows_the_cpus(monkeypatch):
    monkeypatch.setattr(jax_library, "_PLATFORMS_WITH_FLOAT64", ())
    r = on_devices(3e20, "m")
    area = (r * r).to("pc2")
    assert (area.dtype, area.sharding) == (jnp.float32, EVERYWHERE)
    np.testing.assert_allclose(area.value, [9.45239e7, 4 * 9.45239e7], rtol=1e-5)
