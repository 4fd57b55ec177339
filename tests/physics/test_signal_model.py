import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ris_jax import physics
from ris_jax.physics import Channels
from ris_jax.physics.precoding import zero_forcing
from tests import oracle


def a_design(random, antennas, users, elements, surfaces):
    precoder = oracle.complex_normal(random, antennas, users)
    reflection = np.exp(2j * np.pi * random.random((surfaces, elements)))
    return precoder / np.linalg.norm(precoder), reflection


@jax.jit
def sinr_of(links, precoder, reflection, noise):
    return physics.sinr(physics.effective_channel(Channels(*links), reflection), precoder, noise)


@pytest.mark.parametrize("sizes", oracle.SIZES)
def test_sinr_matches_the_oracle_at_physical_scale_from_minus_40_to_60_db(sizes):
    random = np.random.default_rng(0)
    for snr_db in range(-40, 61, 10):
        direct, bs_ris, ris_user = oracle.channels(random, *sizes)
        links = direct * 1e-10, bs_ris * 1e-5, ris_user * 1e-5
        precoder, reflection = a_design(random, *sizes)
        noise = 1e-20 / 10 ** (snr_db / 10)
        wanted = oracle.sinr(oracle.effective_channel(*links, reflection), precoder, noise)
        np.testing.assert_allclose(sinr_of(links, precoder, reflection, noise), wanted, rtol=1e-4)


def test_kernels_keep_double_precision():
    random = np.random.default_rng(1)
    links, design = oracle.channels(random, 5, 3, 7, 2), a_design(random, 5, 3, 7, 2)
    with jax.enable_x64():
        found = np.asarray(sinr_of(links, *design, 0.1))
    wanted = oracle.sinr(oracle.effective_channel(*links, design[1]), design[0], 0.1)
    np.testing.assert_allclose(found, wanted, rtol=1e-12)


def test_batched_gradients_match_finite_differences_of_the_oracle():
    random = np.random.default_rng(2)
    links, (precoder, _) = oracle.channels(random, 5, 3, 7, 2), a_design(random, 5, 3, 7, 2)
    phases, direction = random.normal(size=(2, 4, 2, 7))

    def rate(phase):
        h = physics.effective_channel(Channels(*links), physics.phasor(phase))
        return physics.sum_rate(h, precoder, 0.5)

    slopes = (jax.jit(jax.vmap(jax.grad(rate)))(phases) * direction).sum((1, 2))
    up, down = (
        np.array([oracle.sum_rate(links, precoder, np.exp(1j * one), 0.5) for one in moved])
        for moved in (phases + 1e-6 * direction, phases - 1e-6 * direction)
    )
    np.testing.assert_allclose(slopes, (up - down) / 2e-6, rtol=1e-3)


@pytest.mark.parametrize("users", [1, 2, 3])
def test_noise_is_counted_once(users):
    np.testing.assert_allclose(physics.sinr(jnp.eye(users), jnp.eye(users), 1.0), 1, rtol=1e-6)


def test_interference_adds_as_power():
    h = jnp.array([[1.0, 1, -1], [0, 1, 0], [0, 0, 1]])
    assert physics.sinr(h, jnp.eye(3), 1.0)[0] == pytest.approx(1 / 3)


def test_weak_interference_is_not_lost_beside_a_strong_signal():
    h = jnp.array([[1e4, 1.0], [1.0, 1e4]])
    assert physics.sinr(h, jnp.eye(2), 1e-3)[0] == pytest.approx(1e8 / 1.001, rel=1e-5)


def test_no_conjugate_is_hidden():
    link = jnp.array([1, 1j])
    channels = Channels(jnp.zeros((1, 1)), link.reshape(1, 2, 1), link.reshape(1, 1, 2))
    gains = [
        abs(physics.effective_channel(channels, jnp.array([pair]))[0, 0]) ** 2
        for pair in ([1, -1], [1, 1])
    ]
    assert gains == [4, 0]


def test_secrecy_rates_match_the_oracle():
    random = np.random.default_rng(3)
    h, overhearer, precoder = (oracle.complex_normal(random, *s) for s in [(3, 4), (4,), (4, 3)])
    leaked = oracle.sinr(np.tile(overhearer, (3, 1)), precoder, 0.3)
    wanted = np.maximum(np.log2((1 + oracle.sinr(h, precoder, 0.3)) / (1 + leaked)), 0)
    assert wanted.any()
    np.testing.assert_allclose(physics.secrecy_rates(h, overhearer, precoder, 0.3), wanted, 1e-5)


@pytest.mark.parametrize(("power_dbm", "watt"), [(30, 1), (40, 10)])
@pytest.mark.parametrize("size", [10.0, 1e30])
def test_the_power_limit_applies_to_the_squared_norm(power_dbm, watt, size):
    limited = physics.limit_power(jnp.full((3, 2), size + 0j), physics.dbm_to_watt(power_dbm))
    assert np.sum(np.abs(limited) ** 2) == pytest.approx(watt, rel=1e-5)


@pytest.mark.parametrize(("elements", "dbm"), [(25, 9.54), (50, 5.37), (100, 0.45), (150, -2.67)])
def test_the_link_budget_of_bjornson_2020(elements, dbm):
    first, second, direct = physics.db_to_amplitude(jnp.array([-69.410, -54.542, -100.072]))
    channels = Channels(
        jnp.full((1, 1), direct),
        jnp.full((1, elements, 1), first),
        jnp.full((1, 1, elements), second),
    )
    scaled = physics.scale_to_unit_noise(channels, dbm, -94.0)
    h = physics.effective_channel(scaled, jnp.ones((1, elements)))
    assert physics.sum_rate(h, jnp.ones((1, 1)), 1.0) == pytest.approx(4, abs=0.003)


def test_estimate_error_is_relative_to_each_link():
    random = np.random.default_rng(4)
    direct, bs_ris, ris_user = oracle.channels(random, 1000, 2, 500, 1)
    links = Channels(direct * [[1e-9], [0]], bs_ris * 1e-3, ris_user * [[1.0], [1e-6]])
    seen = jax.jit(physics.estimate_channels)(jax.random.key(0), links, 0.25)
    for true, estimate in [(links.direct[0], seen.direct[0]), (links.bs_ris, seen.bs_ris)] + [
        (links.ris_user[0, user], seen.ris_user[0, user]) for user in range(2)
    ]:
        share = np.mean(np.abs(np.asarray(estimate) - true) ** 2) / np.mean(np.abs(true) ** 2)
        assert share == pytest.approx(0.25, rel=0.15)
    assert not seen.direct[1].any()


def test_physics_imports_alone_and_changes_no_setting():
    script = """
import sys, jax
before = dict(jax.config.values)
import ris_jax.physics
assert dict(jax.config.values) == before
assert not {"flax", "hydra", "matplotlib", "optax"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("second", [[0.3 - 1j, 2], [2e-9j, -1e-9], [2j, -2], [0, 0]])
def test_zero_forcing_two_users_on_two_antennas_is_the_pseudo_inverse(second):
    h = np.array([[1, 1j], second])
    inverse = np.linalg.pinv(h / np.maximum(np.linalg.norm(h, axis=1, keepdims=True), 1e-300))
    beams = inverse / np.maximum(np.linalg.norm(inverse, axis=0), 1e-300) * h.any(1)
    found = jax.jit(zero_forcing)(h)
    np.testing.assert_allclose(found, beams / np.linalg.norm(beams), atol=1e-6)
