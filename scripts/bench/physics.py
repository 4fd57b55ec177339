"""Channel draws and environment steps, beside a batched peer. A unit is one draw or one step."""

import types
from typing import Any

import jax
import numpy as np
import torch

from ris_jax.environment import Continuous
from ris_jax.experiments.config import build_scenario
from ris_jax.experiments.sharding import across_devices, replicate, spread
from ris_jax.scenarios.secure import link
from scripts.bench import in_numpy, in_torch
from scripts.bench.harness import Work

TRAINING_BATCH = 64
DRAWN = ("mmwave", "rician", "secure")
"""A flight has no channel to draw."""
STEPS = {
    "mmwave": in_numpy.downlink_step,
    "rician": in_numpy.downlink_step,
    "uav": in_numpy.uav_step,
    "secure": in_numpy.secure_step,
}


def draws(side: str, name: str, count: int) -> Work:
    """Fresh channels. In `secure` they are one step's fading around a given line of sight."""
    scenario, random = build_scenario(name), np.random.default_rng(0)
    keys = jax.random.split(jax.random.key(0), count)
    if name == "secure":
        sight = jax.jit(jax.vmap(lambda key: link.line_of_sight(scenario, scenario.draw(key))))(
            keys
        )
        ours, inputs = (lambda *one: link.fade(*one).channels), (keys, sight)
        peer, given = in_numpy.secure_fading, jax.device_get(sight)
    else:
        ours, inputs = type(scenario).channels, (keys,)
        peer, given = getattr(in_numpy, f"{name}_channels"), count
    if side == "torch":
        return _in_torch(getattr(in_torch, f"{name}_channels"), scenario, count, _gain_db)
    run = (
        _compiled(ours, scenario, *inputs)
        if side == "ours"
        else lambda: peer(scenario, random, given)
    )
    return Work(run, count, lambda: _gain_db(run()))


def steps(side: str, name: str, count: int) -> Work:
    """From a state and an action to the reward. Neither side builds the next observation."""
    # The peers do not focus the surface.
    fields = {"uav": {"formulation": "paper"}, "rician": {"focus_steps": 0}}.get(name, {})
    scenario = build_scenario({"name": name, **fields})
    env, random = scenario.environment(name in ("uav", "secure")), np.random.default_rng(0)
    keys = jax.random.split(jax.random.key(0), count)
    states = jax.jit(jax.vmap(lambda key: env.reset(key, scenario)[0]))(keys)
    if isinstance(env.actions, Continuous):
        actions = random.uniform(-1, 1, (count, env.actions.size)).astype(np.float32)
    else:
        actions = random.integers(env.actions.sizes, size=(count, 1), dtype=np.int32)
    if side == "torch":
        given = jax.tree.map(lambda leaf: torch.tensor(np.asarray(leaf)), (states, actions))
        return _in_torch(lambda s, _: in_torch.downlink_step(s, *given), scenario, count, np.mean)
    if side == "ours":
        run = _compiled(
            lambda s, *one: env.step(*one, s)[1].reward, scenario, keys, states, actions
        )
    else:
        numbers = _with_uav_constants(scenario) if name == "uav" else scenario
        on_host = jax.device_get(states._replace(phase_key=None) if name == "uav" else states)

        def run() -> Any:
            return STEPS[name](numbers, random, on_host, actions)

    return Work(run, count, lambda: np.mean(run()))


def _gain_db(links: Any) -> float:
    return np.mean(20 * np.log10(np.abs(links[2])))


def _in_torch(function: Any, scenario: Any, count: int, check: Any) -> Work:
    def run() -> Any:
        result = function(scenario, count)
        torch.get_device_module(torch.empty(0).device).synchronize()
        return result

    return Work(run, count, lambda: check(jax.tree.map(lambda x: x.cpu().numpy(), run())))


def _compiled(function: Any, scenario: Any, *batches: Any) -> Any:
    """The scenario's numbers stay arguments, as they are in training.

    A small batch runs on one core, as a seed's environments do. A large one is split over the
    cores, as test draws are.
    """
    count = len(batches[0])
    split = count > TRAINING_BATCH
    leaves, layout = jax.tree.flatten(replicate(scenario, count if split else 1))
    batches = spread(batches) if split else jax.device_put(batches)

    @jax.jit
    def program(leaves: Any, batches: Any) -> Any:
        each = jax.vmap(lambda one: function(layout.unflatten(leaves), *one))
        return across_devices(each, batches) if split else each(batches)

    return lambda: jax.block_until_ready(program(leaves, batches))


def _with_uav_constants(scenario: Any) -> Any:
    ground = np.vstack([scenario.user_points, scenario.eavesdropper_point])
    offsets = scenario.surface_position - ground
    cosines = offsets[:, 0] / np.linalg.norm(offsets, axis=1)
    ramps = np.exp(1j * np.pi * np.outer(cosines[-1] - cosines[:-1], np.arange(scenario.elements)))
    leak = np.float32(np.abs(ramps.sum(1)) ** 2)
    return types.SimpleNamespace(**scenario.fields(), points=np.float32(ground[:-1, :2]), leak=leak)
