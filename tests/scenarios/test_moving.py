import re
from pathlib import Path

import gymnasium
import jax
import numpy as np
import pytest
import scipy
from gymnasium.utils.env_checker import check_env

import ris_jax
import ris_jax.gym
from ris_jax import InputError, physics
from ris_jax.experiments.config import build_scenario, configure
from ris_jax.experiments.evaluation import load_chunk
from ris_jax.physics.motion import bessel_j0
from ris_jax.scenarios.downlink import frames
from ris_jax.scenarios.geometry import walk
from tests import channel_files

PAGE = (Path(__file__).parents[2] / "docs" / "moving.md").read_text(encoding="utf-8")
DEPLOYING, OWN = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
SMALL = {"name": "moving", "elements": 9, "antennas": 2, "users": 2, "frames": 8, "pilots": 4}
SMALL |= {"power_dbm": 45, "uplink_power_dbm": 40, "frame_rounds": 1}
TRACKERS = ["kalman", "sweep", "neighbours", "position_filter"]
DRAWS, WAVELENGTH_M = 16, 0.299792458 / 3.5


def episodes(scenario, count):
    return load_chunk(scenario, jax.random.key(0), np.arange(count)).problems


def means(result):
    return {name: entry["mean"] for name, entry in result.methods.items()}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    agent = {"name": "direct", "environments": 2, "window": 4, "signatures": 32, "width": 4}
    settings = {"steps": 32, "samples": DRAWS, "validation_samples": DRAWS, "quiet": True}
    out = tmp_path_factory.mktemp("moving") / "run"
    return ris_jax.train(SMALL, agent | {"depth": 1}, out=out, methods=TRACKERS, **settings)


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    with np.load(ris_jax.sample(SMALL, samples=DRAWS, out=tmp_path_factory.mktemp("t"))) as file:
        return dict(file)


def test_j0_is_scipys():
    x = np.concatenate([np.linspace(0, 80, 400), [300, 2000]])
    np.testing.assert_allclose(jax.jit(bessel_j0)(x), scipy.special.j0(x), atol=1e-5)


def test_scattering_ages_and_the_line_of_sight_turns_by_their_closed_forms():
    fields = SMALL | {"speed_mps": 0.1, "direct_link": True, "ris_user_factor": 1e9}
    scenario = build_scenario(fields | {"elements": 1, "antennas": 32})
    begun = episodes(scenario, 128)
    direct, bs_ris, ris_user = jax.device_get(frames.routes(scenario, begun))
    direct = direct / np.sqrt(np.mean(np.abs(direct[:, :1]) ** 2, -1, keepdims=True))
    correlation = np.mean(direct * direct[:, :1].conj(), (0, 2, 3))
    kept = scipy.special.j0(2 * np.pi * 0.01 / WAVELENGTH_M)
    np.testing.assert_allclose(correlation, kept ** np.arange(8), atol=0.03)
    assert (bs_ris == bs_ris[:, :1]).all()
    moved = jax.jit(jax.vmap(frames.later, (None, 0)))(scenario, begun)
    now, before = (np.asarray(one.state.users, float) for one in (moved, begun))
    np.testing.assert_allclose(np.median(np.linalg.norm(now - before, axis=-1)), 0.01, 1e-2)
    farther = np.linalg.norm(now, axis=-1) - np.linalg.norm(before, axis=-1)
    turn = ris_user[:, 1, 0, :, 0] / ris_user[:, 0, 0, :, 0]
    np.testing.assert_allclose(np.angle(turn), -2 * np.pi * farther / WAVELENGTH_M, atol=2e-3)


@pytest.mark.parametrize("region", [((0.0, 0, 1), 2.0), ((-2.0, -1, 1), (2.0, 1, 1))])
def test_users_stay_in_their_region_and_spread_over_it(region):
    def step(state, _):
        return (state := walk(*state, 0.3, (region,))), state[0]

    start = np.random.default_rng(0).uniform(-1, 1, (64, 3)) * [1, 1, 0] + [0, 0, 1]
    first = start.astype(np.float32), np.linspace(0, 6, 64, dtype=np.float32)
    x, y, z = np.asarray(jax.jit(lambda: jax.lax.scan(step, first, length=200)[1])()).T
    reach = np.hypot(x, y) / 2 if np.ndim(region[1]) == 0 else np.maximum(abs(x) / 2, abs(y))
    assert 0.98 < reach.max() <= 1 + 1e-6
    assert np.mean(reach > 0.95) < 0.2
    assert (z == 1).all()


def test_one_frame_and_any_number_at_speed_0_are_the_static_draw():
    still = {"frames": None, "speed_mps": 0}
    static = episodes(build_scenario(SMALL | still), DRAWS).true
    for fields in ({"speed_mps": 0}, {"frames": 1}):
        scenario = build_scenario(SMALL | fields)
        for moving, own in zip(
            frames.routes(scenario, episodes(scenario, DRAWS)), static, strict=True
        ):
            np.testing.assert_allclose(moving, np.broadcast_to(own[:, None], moving.shape), 1e-4)


def test_every_track_scores_as_the_oracle_does_net_of_its_own_pilots(run, routes):
    saved, scores = run.solution(), run.scores()
    h = routes["direct"], routes["ris_user"][:, :, 0], routes["bs_ris"][:, :, 0].astype(complex)
    for name in run.methods:
        received = (h[0] + (h[1] * saved[f"{name}_reflection"]) @ h[2]) @ saved[f"{name}_precoder"]
        power = np.abs(received) ** 2 / 10 ** (-11.5)
        own = np.einsum("...kk->...k", power)
        rates = np.log2(1 + own / (1 + power.sum(-1) - own)).sum(-1)
        rates *= 1 - saved[f"{name}_pilots"] / 150
        np.testing.assert_allclose(scores[f"{name}_by_frame"][0], rates, 2e-3, 1e-4, err_msg=name)
        assert run.methods[name]["mean"] == pytest.approx(rates.mean(), 1e-3)
    best = np.abs(h[1][..., None] * h[2][:, :, None]).sum(-2)
    bound = np.log2(1 + np.max(np.sum(best**2, -1), -1) * 10**13).mean()
    assert min(means(run).values()) > 0.7 * bound
    assert (saved["direct_pilots"] == [12] + [4] * 7).all()
    assert saved["sweep_pilots"][:, 0].min() > 4
    assert (run.folder / "paths.png").exists()
    assert len((run.folder / "over_time.csv").read_text().splitlines()) == 1 + 5 * 8


def test_with_a_deaf_uplink_every_method_loses_the_users(run, tmp_path):
    deaf = ris_jax.evaluate(run.folder, {"uplink_power_dbm": -60}, out=tmp_path, lean=True)
    for name, mean in means(deaf).items():
        assert mean < 0.85 * means(run)[name], name


def test_a_loaded_policy_carries_its_memory_from_frame_to_frame(run, monkeypatch):
    monkeypatch.chdir(run.folder.parent)
    exec(DEPLOYING, page := {})
    weights = np.exp(page["memory"].carried)
    assert page["memory"].frame == 3
    np.testing.assert_allclose(weights.sum(-1), 1, 1e-4)
    assert weights.max() > 2 * np.exp(page["policy"].start().carried).max()


def test_memory_grows_with_the_frames_only_by_the_saved_designs():
    def sizes(count):
        scenario = build_scenario(SMALL | {"frames": count, "pilots": None, "block_symbols": None})
        first = jax.eval_shape(scenario.draw, key := jax.random.key(0))

        def blind(key, draw, _):
            return draw.known.direct.T, draw.known.ris_user[:, 0]

        track = jax.jit(lambda episode: frames.each_frame(scenario, blind, key, episode))
        return track.lower(first).compile().memory_analysis()

    short, long = sizes(10), sizes(1000)
    assert long.argument_size_in_bytes == short.argument_size_in_bytes
    assert long.temp_size_in_bytes < 1.1 * short.temp_size_in_bytes


def test_a_file_of_routes_is_split_by_route_and_shows_old_channels(routes, tmp_path):
    def repeats(problem):
        return problem.channels.direct.T * 0, physics.unit_modulus(problem.channels.ris_user[:, 0])

    assert [routes[link].shape[:2] for link in channel_files.NAMES] == [(16, 8), (16, 1), (16, 8)]
    file = channel_files.saved(tmp_path, routes, csi_delay=2, split_seed=0)
    result = ris_jax.solve(file, methods=repeats, out=tmp_path / "out", quiet=True, lean=True)
    held_out = result.summary["split"]["test_draws"]
    seen = routes["ris_user"][..., 0, :][held_out][:, [0, 0, 0, 1, 2, 3, 4, 5]]
    np.testing.assert_allclose(result.solution()["repeats_reflection"], seen / abs(seen), atol=1e-5)
    scenario = build_scenario(file)
    drawn = jax.jit(jax.vmap(scenario.snapshot))(jax.random.split(jax.random.key(0), 200))
    old, new = (
        np.argwhere(one.ris_user[:, None, None, 0, 0, 0] == routes["ris_user"][..., 0, 0, 0])[:, 1:]
        for one in (drawn.known, drawn.true)
    )
    assert (new - old == [0, 2]).all()
    assert set(old[:, 1]) == set(range(6))
    assert not set(old[:, 0]) & set(held_out)


def test_a_file_names_its_time_axis_anywhere(routes, tmp_path):
    turned = {"G": routes["bs_ris"][:, 0, 0], "H": routes["ris_user"][:, :, 0].T}
    named = channel_files.saved(tmp_path, turned, bs_ris="G:smn", ris_user="H:mkts", frames=5)
    scenario = build_scenario(named)
    found = frames.routes(scenario, episodes(scenario, 2)).ris_user
    np.testing.assert_array_equal(found, routes["ris_user"][:2, :5])
    with pytest.raises(InputError, match=r"scenario\.frames=9, but .* has 8"):
        build_scenario(named | {"frames": 9})


def test_an_own_model_moves_and_old_channels_lose_rate(tmp_path):
    exec(OWN, page := {"__name__": "own"})
    scenario = page["Drifting"](elements=8, antennas=1, users=1, frames=4, kept=0.0)
    result = ris_jax.solve(scenario, samples=DRAWS, out=tmp_path, quiet=True, lean=True)
    old, new = (result.scores()[f"{name}_by_frame"][0].mean(0) for name in ("outdated", "perfect"))
    assert old[0] == pytest.approx(new[0])
    assert (old[1:] < new[1:] - 1).all()


def test_an_agent_pays_for_the_probes_that_it_chooses():
    fields = {name: value for name, value in SMALL.items() if name != "name"}
    env = gymnasium.make("RisJax/Moving-v0", **fields | {"speed_mps": 0}).unwrapped
    check_env(env)
    env.reset(seed=0)
    steps = [env.step(action) for action in [[0, 0, 3]] + [[0, 0, 0]] * 6 + [[0, 1, 0]]]
    assert steps[0][1] == pytest.approx(steps[1][1] * (1 - 2 * 16 / 150), 1e-3)
    assert [step[3] for step in steps] == [False] * 7 + [True]
    ages = [step[0][3] for step in steps]
    assert ages == [0, 1, 2, 3, 4, 5, 6, 0]


@pytest.mark.parametrize(
    ("fields", "settings", "message"),
    [
        ({"name": "mmwave", "frames": 4}, {}, "does not move"),
        ({"carrier_ghz": None}, {}, r"needs scenario\.carrier_ghz"),
        ({"frames": None}, {}, r"speed_mps needs scenario\.frames"),
        ({"fixed_channel": True}, {}, "does not go with"),
        ({}, {"designs": "mine.npz"}, "designs does not go"),
        ({}, {"agent": "ppo", "refine": 2}, "refine needs an estimate"),
        ({"surface_positions": [[0, 0, 0], [0, 9, 0]]}, {"agent": "ppo"}, "one surface"),
        ({"surface_positions": [[0, 0, 0], [0, 9, 0]]}, {"methods": "sweep"}, "one surface"),
    ],
)
def test_an_impossible_request_is_named(fields, settings, message):
    with pytest.raises(InputError, match=message):
        configure({"name": "moving"} | fields, **settings)
