"""The mmWave paper's formulation: raw channels in, the whole precoder and reflection out."""

import functools
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ris_jax.environment import Continuous, Discrete, Environment, Observation, Policy, Timestep
from ris_jax.fields import InputError
from ris_jax.physics import beam_codebook, limit_power, normalize, phasor, random_reflection
from ris_jax.physics.numerics import computed_once
from ris_jax.physics.surface import phase_step_rad
from ris_jax.solvers import Design

if TYPE_CHECKING:
    from ris_jax.scenarios.downlink import Downlink, Draw

FIXED_BY_POLICY = ("surfaces", "users", "antennas", "elements")
MAX_DISCRETE_BITS = 8


class State(NamedTuple):
    """The episode's draw, the design last applied, and the steps taken."""

    draw: "Draw"
    design: Design
    steps: Array


def environment(scenario: "Downlink", discrete: bool) -> Environment:
    """Episodes of ``episode_steps`` steps on one channel."""
    paths, users = scenario.surfaces * scenario.elements, scenario.users
    actions: Discrete | Continuous = Continuous(2 * (scenario.antennas * users + paths))
    if discrete:
        if scenario.bits is None or scenario.bits > MAX_DISCRETE_BITS:
            raise InputError(
                "with scenario.formulation=paper a discrete agent picks each element's phase, so "
                f"bits must be from 1 to {MAX_DISCRETE_BITS}, not {scenario.bits or 'continuous'}"
            )
        per_user = (scenario.power_levels,) * users + (scenario.codebook_size,) * users
        actions = Discrete((2**scenario.bits,) * paths + per_user)
    return Environment(_reset, functools.partial(_step, discrete), actions)


def follow(
    scenario: "Downlink", discrete: bool, policy: Policy, key: PRNGKeyArray, draw: "Draw"
) -> Design:
    """The design that `policy` holds at the end of an episode on this draw."""

    def one_step(state: State, key: PRNGKeyArray) -> tuple[State, None]:
        action = policy(key, _observe(scenario, state))
        return state._replace(design=_decode(scenario, discrete, action)), None

    start_key, key = jax.random.split(key)
    keys = jax.random.split(key, scenario.episode_steps)
    return jax.lax.scan(one_step, _start(start_key, scenario, draw), keys)[0].design


def _start(key: PRNGKeyArray, scenario: "Downlink", draw: "Draw") -> State:
    reflection = random_reflection(key, (scenario.surfaces, scenario.elements))
    silence = jnp.zeros((scenario.antennas, scenario.users), reflection.dtype)
    return State(draw, Design(silence, scenario.hardware.realize(reflection)), jnp.zeros((), int))


def _reset(key: PRNGKeyArray, scenario: "Downlink") -> tuple[State, Observation]:
    draw_key, start_key = jax.random.split(key)
    state = _start(start_key, scenario, scenario.draw(draw_key))
    return state, _observe(scenario, state)


def _step(
    discrete: bool, key: PRNGKeyArray, state: State, action: Array, scenario: "Downlink"
) -> tuple[State, Timestep]:
    state = State(state.draw, _decode(scenario, discrete, action), state.steps + 1)
    reward = scenario.rate(state.draw, state.design)
    out_of_time = state.steps >= scenario.episode_steps
    return state, Timestep(_observe(scenario, state), reward, jnp.array(False), out_of_time)


def _observe(scenario: "Downlink", state: State) -> Observation:
    """Real and imaginary parts of each link and of the last design, each scaled to unit norm."""
    parts = [*scenario.known(state.draw).channels, *state.design]
    values = jnp.concatenate([normalize(part).ravel() for part in parts])
    return Observation(jnp.concatenate([values.real, values.imag]))


def _decode(scenario: "Downlink", discrete: bool, action: Array) -> Design:
    paths, users = scenario.surfaces * scenario.elements, scenario.users
    if discrete:
        assert scenario.bits is not None
        phases, levels, beams = jnp.split(action, [paths, paths + users])
        wanted = phasor(phases * phase_step_rad(scenario.bits))
        book = beam_codebook(scenario.antennas, scenario.codebook_size, scenario.codebook_phases)
        precoder = limit_power(book[:, beams] * jnp.sqrt(levels / (scenario.power_levels - 1)), 1.0)
    else:
        wanted, entries = jnp.split(jax.lax.complex(*action.reshape(2, -1)), [paths])
        precoder = normalize(entries).reshape(scenario.antennas, users)
    reflection = scenario.hardware.realize(wanted.reshape(scenario.surfaces, -1))
    return computed_once(Design(precoder, reflection))
