"""What every surface, objective, solver and agent must do, checked on all that are shipped."""

import contextlib
import functools
import itertools
import re

import jax
import numpy as np
import pytest

import ris_jax
from ris_jax import InputError, physics, presets
from ris_jax.environment import Discrete
from ris_jax.experiments.config import build_scenario, configure
from tests import channel_files, oracle

NEEDED = {
    "active": {"power_dbm": 43, "noise_dbm": 30},
    "min_power": {"target_sinr_db": [0, 3, -3]},
}
SURFACES, OBJECTIVES = (
    {name: {"name": name} | NEEDED.get(name, {}) for name in presets.preset_names(group)}
    for group in ("surface", "objective")
)
# Eight elements are more than the antennas and users together, so a full block is reduced.
LINKS = channel_files.links(4, (3, 3, 8, 2))
FIELDS = {"power_dbm": 43, "noise_dbm": 40, "weights": [1, 2, 0.5], "starts": 2}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return channel_files.saved(tmp_path_factory.mktemp("contracts"), LINKS, **FIELDS)


def solved(scenario, out, **settings):
    result = ris_jax.solve(scenario, out=out, quiet=True, **settings)
    oracle.assert_rescored(result, LINKS.values())
    sign = 1 if result.summary["higher_is_better"] else -1
    return {m: sign * result.scores()[f"{m}_{result.summary['metric']}"] for m in result.methods}


@pytest.mark.parametrize(("surface", "objective"), list(itertools.product(SURFACES, OBJECTIVES)))
def test_ao_gives_every_pair_legal_designs_that_score_as_the_oracle_does(
    file, tmp_path, surface, objective
):
    pair = {"surface": SURFACES[surface], "objective": OBJECTIVES[objective]}
    values = solved(file, tmp_path, methods="ao", **pair)["ao"]
    assert (values > (-FIELDS["power_dbm"] if objective == "min_power" else 0)).all()


def test_the_usual_solvers_rank_as_their_names_promise(file, tmp_path):
    values = solved(file, tmp_path, surface="star", objective="max_min")
    assert list(values) == ["no_ris", "random_best", "equal_shares", "ao", "ao_multistart"]
    means = [one.mean() for one in values.values()]
    assert means[0] < means[1] < 0.9 * means[2] < means[3]
    assert (values["ao_multistart"] >= np.max(list(values.values()), 0) * (1 - 1e-5)).all()


@pytest.mark.parametrize(
    ("surface", "fields", "settings"),
    [
        ({"name": "star", "mode": "switching"}, {"efficiency": 0.8}, {"bits": 1}),
        ({"name": "star", "mode": "coupled", "behind": [0]}, {}, {"bits": 2}),
        (SURFACES["active"] | {"max_gain_db": -8}, {"csi_error": 0.1}, {"bits": 2}),
        (
            {"name": "beyond_diagonal", "group_size": 2},
            {"efficiency": 0.5},
            {"objective": {"min_rate": 2.0}},
        ),
    ],
    ids=["switching", "coupled", "active", "groups"],
)
def test_hardware_estimates_and_floors_are_obeyed(file, tmp_path, surface, fields, settings):
    assert solved(file | fields, tmp_path, surface=surface, methods="ao", **settings)["ao"].all()


@pytest.mark.parametrize(
    ("surface", "objective", "formulation"),
    [
        ("star", "min_power", "structured"),
        ("active", "energy_efficiency", "equivariant"),
        ("beyond_diagonal", "secrecy", "structured"),
    ],
)
def test_any_action_is_a_legal_design_and_earns_the_objective(
    file, surface, objective, formulation
):
    parts = SURFACES[surface], OBJECTIVES[objective]
    scenario = build_scenario(file | {"formulation": formulation}, None, *parts)
    nodes = (2, 3) * (formulation == "equivariant")
    shape = (4, *nodes, scenario.environment(False).actions.size)
    actions = np.random.default_rng(0).uniform(-0.2, 0.2, shape).astype(np.float32)

    def one(draw, action):
        design = scenario.follow(False, lambda *_: action, jax.random.key(0), draw)
        return design, scenario.formulated(False).reward(scenario.problem(draw.true), design)

    designs, rewards = jax.jit(jax.vmap(one))(scenario.problems(None, np.arange(4)), actions)
    config, arrays = configure(scenario, learns=False).to_json(), scenario.export(designs)
    for draw, reward in enumerate(rewards):
        own = [x[draw] for x in LINKS.values()], {k: v[draw] for k, v in arrays.items()}
        assert oracle.excess(*own, config) < 1e-3
        assert scenario.objective.sign * reward == pytest.approx(oracle.score(*own, config), 1e-3)


@pytest.mark.parametrize(
    ("fields", "settings", "message"),
    [
        ({}, {"objective": {"name": "secrecy", "eavesdroppers": [4]}}, "one of the users"),
        ({"users": 1}, {"objective": "secrecy"}, "someone to serve"),
        ({}, {"objective": {"name": "min_power", "target_sinr_db": [1, 2]}}, "2 values for 4"),
        ({}, {"surface": {"name": "beyond_diagonal", "group_size": 7}}, "does not divide the 60"),
        ({}, {"surface": "active"}, "give surface.power_dbm and surface.noise_dbm"),
        ({}, {"surface": {"name": "star", "behind": [4]}}, "the users are 0 to 3"),
        ({}, {"surface": {"name": "star", "mode": "coupled"}, "bits": 1}, "quarter turn"),
        ({}, {"surface": "beyond_diagonal", "bits": 2}, "bits does not apply"),
        ({"efficiency": 0.5}, {"surface": SURFACES["active"]}, "efficiency does not apply"),
        ({}, {"objective": "max_min", "methods": "matched"}, "for the plain sum rate"),
        ({}, {"surface": "star", "methods": "sdr"}, "sdr is for surface=passive"),
        ({"elements": 300}, {"methods": "sdr"}, "limited to 512"),
        ({"name": "uav"}, {"surface": "star"}, "surface does not apply"),
    ],
)
def test_an_impossible_request_is_named(fields, settings, message):
    with pytest.raises(InputError, match=message):
        configure(fields, learns=False, **settings)


@pytest.mark.parametrize("surface", ["active", "beyond_diagonal"])
def test_a_cascade_is_refused_by_a_surface_that_needs_both_hops(tmp_path, surface):
    file = channel_files.saved(tmp_path, {"cascaded": np.ones((2, 1, 2, 4, 3))})
    with pytest.raises(InputError, match="needs bs_ris and ris_user apart"):
        build_scenario(file, None, SURFACES[surface])


def lowered_for_cuda(function, *arguments):
    traced = jax.jit(function).trace(*arguments)
    text = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert "callback" not in text
    return text, traced.out_info


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")


AGENTS_ON = {"td3": "rician", "dqn": "mmwave", "ddqn": "uav", "ppo": "uav_delivery"}
AGENTS_ON |= {"ppo_cdt": "secure", "direct": "mmwave", "ddpg": "mmwave", "sac": "moving"}


@pytest.mark.parametrize("name", presets.preset_names("agent"))
def test_every_agent_keeps_its_state_and_acts_in_its_space_on_a_gpu(name, as_on_a_gpu):
    scenario, agent, _ = configure(AGENTS_ON[name], name)
    env, key = scenario.environment(agent.discrete), jax.random.key(0)
    state = jax.eval_shape(lambda: agent.init(key, env, scenario))

    def step(state, iteration):
        after, _ = agent.iterate(state, iteration, env, scenario)
        return after, agent.act(agent.weights(after), env, key, env.blank_observation(scenario))

    text, (after, action) = lowered_for_cuda(step, state, 0)
    assert jax.tree.map(np.shape, after) == jax.tree.map(np.shape, state)
    assert "stablehlo.case" not in re.sub(r"stablehlo\.case\"\(%c\w*\)", "", text)
    discrete = isinstance(env.actions, Discrete)
    assert action.shape[-1] == (len(env.actions.sizes) if discrete else env.actions.size)
    assert action.dtype.kind == "fi"[discrete]


def test_every_pair_that_is_accepted_has_tuned_settings():
    names = set(presets.preset_names("scenario")) - {"file"}
    changes = [{}, {"formulation": "paper"}, {"random_layouts": True}, {"focus_steps": 0}]
    accepted = set()
    for name, fields, agent in itertools.product(names, changes, presets.preset_names("agent")):
        with contextlib.suppress(InputError):
            accepted.add((configure({"name": name} | fields, agent).scenario.tuning, agent))
    assert {file for file, _ in accepted} >= {"moving", "uav_layouts", "rician_structured"}
    for file, agent in accepted:
        while agent not in (own := presets.read_preset("tuned", file)):
            assert "_others_as_in_" in own, (file, agent)
            file = own["_others_as_in_"]


@pytest.mark.parametrize("name", ["mmwave", "rician", "uav", "uav_delivery", "secure"])
def test_solving_on_a_gpu_stays_there_at_full_precision(name, as_on_a_gpu):
    scenario = configure(name, learns=False).scenario

    def solve(method, keys):
        problems = jax.vmap(scenario.draw)(keys)
        return jax.vmap(scenario.score)(keys, problems, method(scenario, keys, problems))

    # The first holds all of the downlink's other solvers, which its channel models share.
    names = {"mmwave": ["ao_multistart"], "rician": ["random_zf"]}
    for one in names.get(name) or scenario.chosen_methods(None):
        keys = jax.random.split(jax.random.key(0), 2)
        text, _ = lowered_for_cuda(functools.partial(solve, scenario.methods()[one]), keys)
        products = re.findall(r"dot_general.*<(?:\d+x)*(?:complex<)?f32.*", text)
        assert not [line for line in products if "HIGHEST" not in line], one


def test_shapes_are_enforced_under_test():
    channels = physics.Channels(np.ones((2, 3)), np.ones((1, 4, 3)), np.ones((1, 2, 4)))
    with pytest.raises(TypeError, match="effective_channel"):
        physics.effective_channel(channels, np.ones((1, 1)))
