import jax
import numpy as np
import pytest

from ris_jax import InputError
from ris_jax.scenarios.geometry import points_in_disc
from ris_jax.scenarios.mmwave import MmWave
from ris_jax.scenarios.rician import Rician


def draws(scenario, count):
    channels = scenario.problems(jax.random.key(0), np.arange(count)).true
    return jax.tree.map(lambda link: np.asarray(link, np.complex128), channels)


def decibels(amplitude):
    return 20 * np.log10(np.abs(amplitude))


def test_users_are_uniform_over_the_disc():
    points = points_in_disc(jax.random.key(0), 20_000, np.array([40.0, 0.0]), 10.0) - np.array(
        [40, 0]
    )
    radii = np.linalg.norm(points, axis=1)
    assert radii.max() <= 10.001
    assert np.mean(radii < 5) == pytest.approx(0.25, abs=0.01)
    np.testing.assert_allclose(points.mean(0), 0, atol=0.1)


def test_mmwave_paths_have_the_stated_loss_shadowing_and_fading():
    scenario = MmWave(antennas=3, elements=7, users=1, user_radius_m=0, scattered_paths=0)
    direct, bs_ris, ris_user = draws(scenario, 20_000)
    assert not direct.any()
    # In decibels a Rayleigh fade has mean -10γ/ln 10 and deviation 10π/(√6 ln 10).
    fade_mean, fade_spread = -10 * np.euler_gamma / np.log(10), 10 * np.pi / 6**0.5 / np.log(10)
    links = [
        (bs_ris[:, 0, 0, 0], 50),
        (ris_user[:, 0, 0, 0], 30),
        (ris_user[:, 1, 0, 6], 1700**0.5),
    ]
    for link, distance_m in links:
        wanted = 9.82 - 61.4 - 20 * np.log10(distance_m) + fade_mean
        assert decibels(link).mean() == pytest.approx(wanted, abs=0.2)
        assert decibels(link).std() == pytest.approx(np.hypot(5.8, fade_spread), abs=0.2)
    np.testing.assert_allclose(np.abs(ris_user / ris_user[..., :1]), 1, rtol=1e-4)


def test_mmwave_first_hop_has_one_rank_and_the_stated_power_for_each_path():
    losses = {"line_of_sight_loss": (60, 2, 0), "scattered_loss": (50, 3, 0)}
    bs_ris = draws(MmWave(antennas=6, elements=12, columns=4, **losses), 4000).bs_ris
    wanted = 10**0.982 * (1e-6 / 50**2 + 2 * 1e-5 / 50**3)
    assert np.mean(np.abs(bs_ris) ** 2) == pytest.approx(wanted, rel=0.04)
    singular = np.linalg.svd(bs_ris[:50], compute_uv=False)
    assert np.median(singular[..., 2] / singular[..., 0]) > 1e-2
    assert (singular[..., 3] / singular[..., 0]).max() < 1e-5


def test_rician_links_have_the_stated_power_and_factor():
    scenario = Rician(elements=6, antennas=3, user_positions=[[200, 30, 0]], bs_ris_factor=3)
    wanted = [
        (32.6 + 36.7 * np.log10(np.hypot(200, 30)), 0),
        (35.6 + 22 * np.log10(200), 3),
        (35.6 + 22 * np.log10(30), 10),
    ]
    for link, (loss_db, factor) in zip(draws(scenario, 8000), wanted, strict=True):
        assert np.mean(np.abs(link) ** 2) * 10 ** (loss_db / 10) == pytest.approx(1, rel=0.03)
        found = np.mean(np.abs(link.mean(0)) ** 2) / link.var(0).mean()
        assert found == pytest.approx(factor, rel=0.03, abs=0.01)


def test_line_of_sight_follows_the_distances_between_elements():
    surface, user = np.array([3e5, 1e5, 2e5]), np.array([1e5, 4e5, 0])
    scenario = Rician(
        antennas=3,
        elements=8,
        columns=4,
        element_spacing_wavelengths=0.3,
        surface_positions=[surface.tolist()],
        user_positions=[user.tolist()],
        **dict.fromkeys(["direct_factor", "bs_ris_factor", "ris_user_factor"], 1e12),
    )
    antennas = np.outer(np.arange(3), [0, 0.5, 0])
    elements = surface + 0.3 * np.array([[c, 0, r] for c in range(4) for r in range(2)])
    pairs = [(user[None], antennas), (elements, antennas), (user[None], elements)]
    for link, (receivers, senders) in zip(draws(scenario, 1), pairs, strict=True):
        # Positions are in wavelengths here; a longer path advances the phase.
        wanted = np.exp(2j * np.pi * np.linalg.norm(receivers[:, None] - senders, axis=-1))
        ratio = link.reshape(wanted.shape) / wanted
        np.testing.assert_allclose(ratio / ratio[0, 0], 1, atol=1e-3)


def test_scattering_correlates_by_the_sinc_of_the_distance():
    fields = {"elements": 6, "columns": 3, "element_spacing_wavelengths": 0.2}
    scenario = Rician(
        spatial_correlation=True, direct_link=False, ris_user_factor=0, user_radius_m=0, **fields
    )
    direct, _, ris_user = draws(scenario, 4000)
    rows = ris_user.reshape(-1, 6)
    covariance = rows.T @ rows.conj() / np.sum(np.abs(rows) ** 2) * 6
    places = 0.2 * np.array([[c, r] for c in range(3) for r in range(2)])
    wanted = np.sinc(2 * np.linalg.norm(places[:, None] - places, axis=-1))
    np.testing.assert_allclose(covariance, wanted, atol=0.03)
    assert not direct.any()


def test_a_spherical_wavefront_follows_each_distance_and_becomes_planar_far_away():
    users, surface = np.array([[0.3, 0.4, 0.1], [0.9, 0.2, -0.2]]), np.array([0.5, 0, 0])
    sizes = {"antennas": 3, "elements": 6, "columns": 3, "wavefront": "spherical"}
    near = Rician(
        **sizes, surface_positions=[surface.tolist()], user_positions=users, carrier_ghz=3
    )
    wavelength = 0.299792458 / 3
    elements = surface + wavelength / 2 * np.array(
        [[c, 0, r] for c in (-1, 0, 1) for r in (-0.5, 0.5)]
    )
    antennas = wavelength / 2 * np.array([[0, n, 0] for n in (-1, 0, 1)])

    def response(rows, columns, centres):
        distances = np.linalg.norm(rows[:, None] - columns, axis=-1)
        return np.exp(2j * np.pi * (distances - np.linalg.norm(centres, axis=-1)) / wavelength)

    direct, bs_ris, ris_user = jax.jit(Rician.line_of_sight)(near, users)
    np.testing.assert_allclose(direct, response(users, antennas, users[:, None]), atol=1e-4)
    np.testing.assert_allclose(bs_ris[0], response(elements, antennas, surface), atol=1e-4)
    wanted = response(users, elements, (users - surface)[:, None])
    np.testing.assert_allclose(ris_user[0], wanted, atol=1e-4)

    far = Rician(**sizes, carrier_ghz=300)
    planar, spherical = (draws(one, 2) for one in (far.replace(wavefront="planar"), far))
    for first, second in zip(planar, spherical, strict=True):
        np.testing.assert_allclose(second, first, atol=1e-3 * np.abs(first).mean())


def test_each_user_is_uniform_over_its_own_disc_or_box():
    scenario = Rician(user_regions=[[[10, 0, 1], 2], [[5, 35, -20], [35, -35, -20]]])
    keys = jax.random.split(jax.random.key(0), 10_000)
    disc, box = np.asarray(jax.jit(jax.vmap(scenario.place_users))(keys)).swapaxes(0, 1)
    np.testing.assert_allclose([disc.mean(0), disc.std(0)], [[10, 0, 1], [1, 1, 0]], atol=0.04)
    np.testing.assert_allclose([box.min(0), box.max(0)], [[5, -35, -20], [35, 35, -20]], atol=0.05)
    np.testing.assert_allclose(box.var(0), np.array([30, 70, 0]) ** 2 / 12, rtol=0.04)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"wavefront": "spherical"}, "needs scenario.carrier_ghz"),
        ({"user_regions": [[[0, 0, 0], 1]] * 2, "users": 3}, "2 entries for scenario.users=3"),
        ({"user_regions": [[[0, 0, 0], 1]], "user_positions": [[1, 1, 1]]}, "not both"),
        ({"user_regions": [[0, 0, 0, 1]]}, "user_regions must be"),
    ],
)
def test_a_bad_geometry_is_named(fields, message):
    with pytest.raises(InputError, match=message):
        Rician(**fields)
