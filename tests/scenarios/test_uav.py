import chex
import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import ris_jax.gym  # noqa: F401
from ris_jax.experiments import programs
from ris_jax.experiments.config import configure
from ris_jax.fields import InputError
from ris_jax.scenarios.base import Trained
from ris_jax.scenarios.uav import Uav, UavDelivery, environment, links, maps
from ris_jax.scenarios.uav.audit import audit
from ris_jax.solvers.flight.grid import Flight
from tests import uav_oracle as oracle

KEY = jax.random.key(0)
SITE = Uav(**oracle.SMALL)
SPOTS = np.random.default_rng(0).uniform([0, 0, 30], [360, 280, 70], (12, 3)).astype(np.float32)
USERS = np.arange(12) % 3
step, reset, run_audit = jax.jit(environment.step), jax.jit(environment.reset), jax.jit(audit)
slot_rates = jax.jit(jax.vmap(links.slot_rates, (None, None, 0, 0, 0)))


@pytest.mark.parametrize(
    "fields", [{}, {"bits": 2, "blocked": True}, {"phases": "none"}, {"elements": 1}], ids=str
)
def test_rates_match_the_oracle_from_weak_links_to_strong_ones(fields):
    for power_dbm in (-110, -70, -20, 10):
        site = SITE.replace(**fields, power_dbm=power_dbm)
        expected = [oracle.rates(site, *slot) for slot in zip(SPOTS, USERS, strict=True)]
        found = slot_rates(site, KEY, USERS, SPOTS, USERS)
        np.testing.assert_allclose(np.transpose(found), expected, rtol=2e-4, atol=2e-5)


def test_random_phases_average_to_what_the_solvers_plan_with():
    site, uav = SITE.replace(phases="random", blocked=True), SPOTS[0]
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, (3000, site.elements))
    expected = np.mean([oracle.rates(site, uav, 0, draw)[1] for draw in phases])
    slots = np.arange(3000)
    drawn = slot_rates(site, KEY, slots, np.tile(uav, (3000, 1)), 0 * slots).secrecy
    assert drawn.mean() == pytest.approx(expected, abs=0.2)
    assert jax.jit(maps.mean_secrecy)(site, uav)[0] == pytest.approx(expected, abs=0.15)


def paper_action(heading, climb, user, seconds):
    choice = (
        ["stay", "east", "west", "north", "south"].index(heading),
        [0, 1, -1].index(climb),
        user,
    )
    return jnp.array([np.ravel_multi_index((*choice, round(10 * seconds) - 10), (5, 3, 3, 21))])


def test_the_papers_step_moves_first_refuses_bad_moves_and_pays_the_running_objective():
    site = SITE.replace(formulation="paper", slots=4)
    moves = [
        (("east", 0, 0, 1.5), [60, 20, 70], 1),
        (("south", -1, 2, 3.0), [60, 20, 70], 0.01),  # out of bounds
        (("north", -1, 0, 1.9), [60, 20, 70], 0.01),  # 20 m down at 10 m/s needs 2 s
        (("north", -1, 0, 2.0), [60, 60, 50], 1),
    ]
    state, secrecy, seconds = reset(KEY, site)[0], [], []
    for choice, position, factor in moves:
        state, timestep = step(KEY, state, paper_action(*choice), site)
        secrecy.append(oracle.rates(site, position, choice[2])[1])
        seconds.append(choice[3])
        np.testing.assert_allclose(
            timestep.observation.features * np.r_[360, 280, 70], position, 1e-6
        )
        assert timestep.reward == pytest.approx(factor * np.average(secrecy, weights=seconds), 1e-4)
        assert not timestep.terminated
        assert timestep.truncated == (len(seconds) == 4)
    assert min(secrecy[0], secrecy[-1]) > 0


def random_policy(site):
    sizes = site.environment(True).actions.sizes

    def policy(key, observation):
        noise = jax.random.uniform(key, (sum(sizes),))
        noise += 0 if observation.allowed is None else observation.allowed
        return jnp.array([head.argmax() for head in jnp.split(noise, np.cumsum(sizes)[:-1])])

    return policy


def check_against_the_oracle(site, solutions, on_grid=True):
    """Replay each flight, compare its scores, and give them."""
    scores = jax.jit(jax.vmap(site.score))(solutions.phase_seed, solutions.phase_seed, solutions)
    solutions = jax.device_get(solutions)
    for draw in range(len(solutions.phase_seed)):
        flight = site.export(jax.tree.map(lambda leaf: leaf[draw:], solutions))  # noqa: B023
        secrecy, megabits = oracle.replay(site, **flight, on_grid=on_grid)
        assert scores["secrecy_rate"][draw] == pytest.approx(secrecy, rel=1e-4, abs=1e-5)
        assert scores["tasks_met"][draw] == pytest.approx(np.mean(megabits >= site.tasks))
    assert not scores["violations"].any()
    return scores


DELIVERY = UavDelivery(
    **oracle.SMALL | {"slots": 90}, task_megabits=(20, 35, 10), end_cell=(2, 6), leg_slots=(3,)
)


@pytest.mark.parametrize(
    "site",
    [
        SITE.replace(formulation="paper", end_cell=(8, 5), height=50),
        SITE.replace(end_cell=(1, 6), start_cell=(7, 1), leg_slots=(1, 5, 30)),
        DELIVERY,
    ],
    ids=["paper", "structured", "delivery"],
)
def test_any_policy_keeps_to_the_rules_and_reaches_the_end_cell(site):
    def follow(key):
        return site.follow(True, random_policy(site), key, 0)

    solutions = jax.jit(jax.vmap(follow))(jax.random.split(KEY, 8))
    scores = check_against_the_oracle(site, solutions)
    assert solutions.refused_moves.any() == (site.formulation == "paper")
    if site.delivery:
        seconds, done = solutions.flight.duration.sum(1), scores["tasks_met"] == 1
        np.testing.assert_allclose(scores["completion_time"], np.where(done, seconds, 3 * 90))
        assert done.any()
        assert ((solutions.flight.duration > 0).sum(1)[~done] == 90).all()


def test_a_delivery_terminates_and_its_rewards_add_up_to_a_constant_minus_its_time():
    site = DELIVERY.replace(restart_share=0, end_cell=None)
    (state, seen), seconds, rewards = reset(KEY, site), 0, []
    # For each user in turn: toward that user, at the lowest height, serving that user.
    while (left := np.flatnonzero(state.megabits_left)).size:
        assert seen.allowed[9 + 3 + left[0]]
        before = state
        state, timestep = step(KEY, state, jnp.array([5 + left[0], 0, left[0], 0]), site)
        seconds += int(state.slot - before.slot) * (2 if before.cell[0] else 1)
        rewards.append(timestep.reward)
        seen = timestep.observation
        assert timestep.terminated == (not state.megabits_left.any())
        assert not timestep.truncated
    free_space = np.log2(1 + 10 ** ((-20 + 3 + 169) / 10) / 2e6 / 30**2)
    assert sum(rewards) == pytest.approx(65 / (2 * free_space) - seconds, rel=1e-5)


@pytest.mark.parametrize(
    ("site", "name"),
    [
        (SITE.replace(end_cell=(1, 6), task_megabits=30), "sca"),
        (SITE.replace(end_cell=(1, 6), task_megabits=30), "straight"),
        (DELIVERY, "straight"),
    ],
    ids=["sca", "straight", "tour"],
)
def test_baselines_keep_to_the_rules_and_meet_the_tasks(site, name):
    solutions = jax.jit(site.methods()[name])(site, None, np.zeros(1, np.int32))
    assert check_against_the_oracle(site, solutions, on_grid=name != "sca")["tasks_met"] == 1


def test_a_delivery_plan_waits_for_tasks_that_random_phases_leave_short():
    fading = {"phases": "random", "blocked": True, "power_dbm": 0, "task_megabits": 20}
    site = DELIVERY.replace(**fading)
    seeds = np.arange(16, dtype=np.int32)
    solutions = jax.jit(site.methods()["straight"])(site, None, seeds)
    scores = jax.jit(jax.vmap(site.score))(seeds, seeds, solutions)
    assert np.ptp(scores["completion_time"]) > 0
    assert (scores["tasks_met"] == 1).all()
    assert not scores["violations"].any()


@pytest.mark.parametrize(
    ("rule", "slot", "position", "seconds"),
    [
        (None, 3, (20, 20, 70), 1),
        ("speed", 3, (61, 20, 70), 1),
        ("speed", 3, (20, 20, 50), 1),
        ("bounds", 3, (-1, 20, 70), 1),
        ("bounds", 3, (20, 20, 75), 1),
        ("duration", 3, (20, 20, 70), 3.1),
        ("start", 0, (30, 20, 70), 1),
        ("end", 40, (30, 20, 70), 1),
    ],
)
def test_the_audit_names_the_rule_that_a_flight_breaks(rule, slot, position, seconds):
    flight = Flight(np.tile([20.0, 20, 70], (41, 1)), np.zeros(40, int), np.ones(40))
    flight.position[slot], flight.duration[3] = position, seconds
    report = run_audit(SITE.replace(end_cell=(0, 0)), KEY, flight)
    assert [name for name, count in report.violations.items() if count] == [rule] * bool(rule)
    assert report.tasks_met.tolist() == [True, False, False]


def test_selection_prefers_met_tasks_to_a_higher_rate():
    scores = {"secrecy_rate": jnp.array([0.0, 9, 12, 14]), "tasks_met": jnp.array([1, 1, 0.5, 0.5])}
    assert SITE.selection_score(scores).argsort().tolist() == [2, 3, 0, 1]
    assert SITE.replace(formulation="paper").selection_score(scores).argmax() == 3


def test_step_compiles_once_for_any_powers_and_positions():
    traced_once = jax.jit(chex.assert_max_traces(lambda *given: environment.step(*given), 1))
    state, action = reset(KEY, SITE)[0], jnp.zeros(4, int)
    moved = SITE.replace(power_dbm=0, user_positions=((9, 9), (1, 2), (3, 4)))
    state, first = traced_once(KEY, state._replace(cell=SITE.grid.start), action, SITE)
    assert traced_once(KEY, state, action, moved)[1].reward > first.reward


def test_seeded_layouts_repeat_differ_and_fit_the_area():
    first, again, other = (Uav(users=11, layout_seed=seed, cells=(50, 20)) for seed in (1, 1, 2))
    points, tasks = np.asarray(first.user_points), np.asarray(first.tasks)
    np.testing.assert_array_equal(points, again.user_points)
    assert not np.array_equal(points, other.user_points)
    assert ((points >= 0) & (points <= [500, 200, 0])).all()
    assert ((tasks >= 0.512) & (tasks <= 1.024)).all()


@pytest.mark.parametrize("site", [SITE, DELIVERY, Uav(users=1, height=60)])
def test_every_feature_has_a_name_and_every_choice_a_mask(site):
    env = site.environment(True)
    seen = env.blank_observation(site)
    assert seen.features.shape == (len(set(env.feature_names)),)
    assert seen.allowed.shape == (sum(env.actions.sizes),)


@pytest.mark.parametrize("name", ["ddqn", "dqn"])
def test_the_papers_formulation_has_the_papers_network(name):
    scenario, agent, settings = configure({"name": "uav", "formulation": "paper"}, name)
    weights = programs.initialise.jitted.eval_shape(agent, scenario, np.zeros(1, np.uint32))[
        1
    ].weights
    layers = weights["params"]
    assert sorted(layers) == ["BatchNorm_0", "Dense_0", "Dense_1"]
    assert [layers[f"Dense_{i}"]["kernel"].shape[1:] for i in (0, 1)] == [(3, 20), (20, 1890)]
    assert (agent.optimizer, agent.batch_size, agent.discount) == ("rmsprop", 32, 0.9)
    assert (agent.warmup_steps, settings.steps) == (agent.replay_size, 300 * 3000)


def test_a_policy_scored_on_another_layout_gets_a_caveat():
    trained_on = {"user_positions": None, "layout_seed": None}
    trained_on |= {"eavesdropper_position": [700, 320], "surface_position": [50, 50, 50]}
    trained = Trained(trained_on, {}, None)
    assert Uav(power_dbm=0).for_policy(trained)[1] == []
    assert "scenario.layout_seed" in Uav(layout_seed=3).for_policy(trained)[1][0]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"user_positions": [[5, 5], [1200, 40]]}, r"user 1 at \(1200, 40\) is outside the area"),
        ({"user_positions": []}, "user_positions must hold from 1"),
        ({"user_positions": [[5, 5]], "users": 2}, "has 1 entries, but there are 2 users"),
        ({"task_megabits": [1, 2]}, "task_megabits has 2 entries, but there are 6 users"),
        ({"task_megabits": 0}, "task_megabits must be"),
        ({"height": 65}, "height 65 m is off the grid"),
        ({"height": 110}, "height 110 m is off the grid"),
        ({"height_step": 15}, "height_range .* must rise by a whole number"),
        ({"duration_range": [3, 1]}, "duration_range .* must rise"),
        ({"end_cell": [100, 3]}, "end_cell .* cannot be reached: it is outside the grid"),
        ({"end_cell": [60, 60], "slots": 119}, "cannot be reached: it is 120 moves"),
        ({"horizontal_speed": 3}, "horizontal_speed is too low"),
        ({"cells": [5000, 5000]}, "exceed the limit"),
        ({"leg_slots": [4, 1]}, "leg_slots must rise"),
        ({"phases": "best"}, "phases must be 'aligned' or 'random' or 'none'"),
    ],
    ids=str,
)
def test_bad_fields_get_a_message_that_names_the_cause(fields, message):
    with pytest.raises(InputError, match=message):
        configure({"name": "uav", **fields})


@pytest.mark.parametrize(
    ("agent", "cause"), [("td3", "discrete moves"), ("direct", "differentiable")]
)
def test_an_agent_that_cannot_act_here_is_refused(agent, cause):
    with pytest.raises(InputError, match=cause):
        configure("uav", agent)


def test_the_gymnasium_environment_passes_its_checker():
    check_env(gymnasium.make("RisJax/Uav-v0").unwrapped, skip_render_check=True)


@pytest.mark.parametrize("kind", [Uav, UavDelivery])
def test_random_layouts_differ_and_a_ranked_action_serves_the_nearest_user(kind):
    fields = {k: v for k, v in oracle.SMALL.items() if k not in ("user_positions", "task_megabits")}
    site = kind(**fields, users=3, random_layouts=True, ranked_users=True, restart_share=0)

    def first_step(key):
        state, seen = environment.reset(key, site)
        after, _ = environment.step(key, state, jnp.zeros(4, int), site)
        return site.laid_out(key).user_points, state.megabits_left, after.megabits_left, seen

    points, tasks, left, seen = jax.jit(jax.vmap(first_step))(jax.random.split(KEY, 200))
    np.testing.assert_allclose(points.mean((0, 1))[:2], np.divide(site.grid.area_m, 2), 0.08)
    assert np.ptp(np.asarray(tasks)) / tasks.min() == pytest.approx(1, abs=0.03)
    nearest = np.linalg.norm(points - site.grid.position(site.grid.start), axis=-1).argmin(1)
    served = (left < tasks).any(1)
    assert served.mean() > 0.5
    assert ((left < tasks).argmax(1) == nearest)[served].all()
    assert seen.features.shape[1] == len(site.environment(True).feature_names)


def test_each_random_layout_gets_its_own_plan_and_score():
    fields = {k: v for k, v in oracle.SMALL.items() if k != "user_positions"}
    site, seeds = Uav(**fields, users=3, random_layouts=True), np.arange(3)

    def solve(keys):
        flights = site.methods()["straight"](site, keys, seeds)
        return flights.flight, jax.vmap(site.score)(keys, seeds, flights)["secrecy_rate"]

    flights, rates = jax.device_get(jax.jit(solve)(jax.random.split(KEY, 3)))
    for seed in seeds:
        users = site.laid_out(jax.random.key(seed)).user_points[:, :2]
        own = site.replace(random_layouts=False, user_positions=np.asarray(users))
        assert rates[seed] == pytest.approx(
            oracle.replay(own, *(x[seed] for x in flights))[0], 1e-4
        )
        assert np.abs(users - flights.position[seed, -1, :2]).max(1).min() <= site.cell_size / 2


def test_the_papers_agent_can_start_anywhere_and_earn_each_slots_own_rate():
    site = SITE.replace(formulation="paper", paper_reward="slot", paper_restarts=2)
    cells = set()
    for seed in range(3):
        state, _ = reset(jax.random.key(seed), site)
        cells.add(tuple(state.cell.tolist()))
        for user in (0, 1):
            state, timestep = step(KEY, state, paper_action("stay", 0, user, 1.0), site)
        expected = oracle.rates(site, np.asarray(site.grid.position(state.cell)), 1)[1]
        assert timestep.reward == pytest.approx(expected, abs=1e-4)
        assert timestep.truncated
    assert len(cells) == 3
