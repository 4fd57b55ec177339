import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ris_jax import physics
from ris_jax.physics import AmplitudeModel, Hardware
from tests import oracle


@pytest.mark.parametrize("bits", [None, 1, 3, 64])
def test_no_element_amplifies_whatever_is_asked(bits):
    wanted = jnp.array([0, 1e30, -1e30j, 1e-30, 3e38 + 3e38j, 2 - 1j])
    np.testing.assert_allclose(np.abs(physics.quantize(wanted, bits)), 1, rtol=1e-6)
    lossy = Hardware(bits, 0.81, AmplitudeModel()).realize(wanted)
    assert np.abs(lossy).max() <= 0.9 + 1e-6


@pytest.mark.parametrize("bits", [1, 2, 3, 4])
def test_rounding_picks_the_nearest_level(bits):
    wanted = oracle.complex_normal(np.random.default_rng(bits), 500)
    levels = np.exp(2j * np.pi * np.arange(2**bits) / 2**bits)
    nearest = levels[np.abs(wanted[:, None] - levels).argmin(1)]
    np.testing.assert_allclose(physics.quantize(wanted, bits), nearest, atol=1e-6)


def loss_db(hardware):
    """What a large surface loses when it is asked for the ideal phases."""
    cascade = np.exp(2j * np.pi * (np.arange(2**14) + 0.5) / 2**14)
    return -20 * np.log10(np.abs(np.mean(cascade * hardware.realize(cascade.conj()))))


@pytest.mark.parametrize(("bits", "decibels"), [(1, 3.922), (2, 0.912), (3, 0.224), (4, 0.056)])
def test_rounding_loses_what_the_closed_form_says(bits, decibels):
    assert loss_db(Hardware(bits)) == pytest.approx(decibels, abs=1e-3)
    assert physics.quantization_loss_db(bits) == pytest.approx(decibels, abs=1e-3)


def test_ideal_phases_on_lossy_hardware_lose_5_51_db():
    assert loss_db(Hardware(amplitude=AmplitudeModel())) == pytest.approx(5.51, abs=0.01)
    assert loss_db(Hardware(efficiency=0.5)) == pytest.approx(3.01, abs=0.01)


def test_the_amplitude_follows_the_phase():
    phases = np.linspace(-np.pi, np.pi, 50)
    found = Hardware(amplitude=AmplitudeModel()).realize(np.exp(1j * phases))
    np.testing.assert_allclose(found, oracle.amplitude(phases) * np.exp(1j * phases), atol=1e-6)


def test_gradients_are_finite_at_zero():
    hardware = Hardware(2, 0.9, AmplitudeModel())
    gradient = jax.grad(lambda z: hardware.realize(z).real.sum() + physics.normalize(z).real.sum())
    assert np.isfinite(gradient(jnp.zeros(3, complex))).all()


def test_steering_matches_its_formula():
    def line(size, cosine):
        return np.exp(-1j * np.pi * (np.arange(size) - (size - 1) / 2) * cosine)

    wanted = np.kron(line(5, np.sin(0.7) * np.cos(-0.2)), line(3, np.sin(-0.2)))
    np.testing.assert_allclose(physics.planar_steering(5, 3, 0.7, -0.2), wanted, atol=1e-6)
    slope = jax.vmap(jax.grad(lambda u: physics.steering(3, u)[0].imag))(jnp.array([0.0, 0.5]))
    np.testing.assert_allclose(slope, [np.pi, 0], atol=1e-6)


@pytest.mark.parametrize("size", [4, 6, 8, 10])
def test_codebooks_equal_those_of_ge_2020(reference_data, size):
    with np.load(reference_data / "ge2020_codebooks.npz") as theirs:
        np.testing.assert_allclose(
            physics.beam_codebook(3, size), theirs[f"codebook_{size}"], atol=1e-6
        )


def test_codebook_beams_have_unit_norm_at_an_odd_size():
    np.testing.assert_allclose(np.linalg.norm(physics.beam_codebook(20, 7), axis=0), 1, rtol=1e-6)
