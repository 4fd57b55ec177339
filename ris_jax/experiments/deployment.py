"""A trained policy as a function, for use outside this project's tables."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, override

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from ris_jax.agents.base import Act, Agent, Weights
from ris_jax.environment import Observation
from ris_jax.experiments import policies
from ris_jax.experiments.config import SCENARIO_KEYWORDS, build_scenario, class_and_fields
from ris_jax.experiments.experiment import Experiment, Settings
from ris_jax.fields import Count, InputError, Natural, checked, import_path, require_known
from ris_jax.physics import Cascade, Channels, db_to_amplitude
from ris_jax.physics.channels import AnyChannels
from ris_jax.physics.mixtures import Evidence
from ris_jax.scenarios.base import Scenario
from ris_jax.scenarios.downlink import Downlink, Draw, pilots
from ris_jax.scenarios.downlink.regimes import Known, Piloted
from ris_jax.solvers import Design


class Policy:
    """One seed's policy. Called with an observation, it gives the greedy action."""

    def __init__(self, scenario: Scenario, agent: Agent, way: Act, weights: Weights) -> None:
        self.scenario, self.agent, self.way, self.weights = scenario, agent, way, weights
        self.environment = scenario.environment(agent.discrete)
        self._act = jax.jit(self._for_observations)

    def act(self, features: Any, action_mask: ArrayLike | None = None) -> Array:
        """The action for what the scenario's environment shows, or for a batch of that."""
        if self.agent.inputs == "vector":
            features = _as_array(features, float)
        mask = None if action_mask is None else _as_array(action_mask, bool)
        return self._act(features, mask)

    def _for_observations(self, features: Any, action_mask: Array | None) -> Array:
        """Traced once for each shape, so its checks cost later calls nothing."""
        blank = jax.eval_shape(self.environment.blank_observation, self.scenario)
        if (action_mask is None) != (blank.allowed is None):
            need = "needs" if action_mask is None else "has no"
            raise InputError(f"scenario={self.scenario.name} {need} action_mask")
        parts = self.agent, self.weights, self.environment, jax.random.key(0)
        act: Callable[..., Array] = functools.partial(self.way, *parts)
        if self.agent.inputs == "vector":
            if features.shape[-1:] != blank.features.shape:
                raise InputError(
                    f"an observation has {len(blank.features)} features, not {features.shape}"
                )
            act = _over(features.shape[:-1], act)
        return act(Observation(features, action_mask))

    def __call__(self, features: Any, action_mask: ArrayLike | None = None) -> Any:
        return self.act(features, action_mask)


class DownlinkPolicy(Policy):
    """Called with physical channels, it gives the design that the run's table scores."""

    scenario: Downlink  # pyrefly: ignore[bad-override-mutable-attribute]

    def __init__(self, *parts: Any, refine: int) -> None:
        super().__init__(*parts)
        self.refine, self._design = refine, jax.jit(self._for_batch)

    @override
    def __call__(  # pyrefly: ignore[bad-override]
        self,
        channels: AnyChannels | Sequence[ArrayLike],
        *,
        power_dbm: ArrayLike | None = None,
        noise_dbm: ArrayLike | None = None,
        key: PRNGKeyArray | None = None,
    ) -> Any:
        """``.precoder`` in √W and ``.reflection``, with the leading axes that the channels have.

        Powers default to the run's. `key` decides the noise of any pilots, and where the paper's
        formulation starts.
        """
        if not isinstance(channels, tuple | list) or len(channels) not in (2, 3):
            raise InputError("channels must be Channels(direct, bs_ris, ris_user) or a Cascade")
        form = Channels if len(channels) == 3 else Cascade
        links = form._make(_as_array(link, complex) for link in channels)
        levels = (
            _as_array(self.scenario.power_dbm if power_dbm is None else power_dbm, float),
            _as_array(self.scenario.noise_dbm if noise_dbm is None else noise_dbm, float),
        )
        return self._named(*self._design(links, *levels, key))

    def _named(self, precoder: Array, setting: Array) -> Any:
        arrays = self.scenario.surface.arrays(setting)
        if list(arrays) == ["reflection"]:
            return Design(precoder, **arrays)
        return _design_type("precoder", *arrays)(precoder, **arrays)

    def _for_batch(
        self, links: AnyChannels, power_dbm: Array, noise_dbm: Array, key: Array | None
    ) -> Design:
        sized, discrete = self._sized(links), self.agent.discrete

        environment = sized.environment(discrete)

        def one(links: AnyChannels, power_dbm: Array, noise_dbm: Array, key: Array) -> Design:
            scenario, draw = (
                sized.carrying(power_dbm=power_dbm, noise_dbm=noise_dbm),
                Draw(links, None),
            )
            policy = functools.partial(self.way, self.agent, self.weights, environment)
            regime = (Piloted if scenario.pilots else Known)(scenario)
            design = regime.follow(discrete, policy, key, draw)
            design = regime.refine(draw, design, self.refine) if self.refine else design
            return design._replace(precoder=design.precoder * db_to_amplitude(power_dbm - 30))

        batch, key = links.direct.shape[:-2], jax.random.key(0) if key is None else key
        keys = jax.random.split(key, batch) if sized.pilots else jnp.broadcast_to(key, batch)
        levels = (jnp.broadcast_to(level, batch) for level in (power_dbm, noise_dbm))
        return _over(batch, one)(links, *levels, keys)

    def _sized(self, links: AnyChannels) -> Downlink:
        """The run's scenario at the sizes of these channels, if the policy can serve them."""
        shapes = [link.shape for link in links]
        try:
            (*batch, users, antennas), (surfaces, elements) = shapes[0], links.surface_shape
        except (ValueError, IndexError):
            batch, users, antennas, surfaces, elements = [], 0, 0, 0, 0
        wanted = {
            "direct": (users, antennas),
            "bs_ris": (surfaces, elements, antennas),
            "ris_user": (surfaces, users, elements),
            "cascaded": (surfaces, users, elements, antennas),
        }
        if shapes != [(*batch, *wanted[name]) for name in links._fields]:
            raise InputError(
                f"channels of the shapes {shapes} do not fit direct [K, N], and bs_ris [G, M, N] "
                "with ris_user [G, K, M] or cascaded [G, K, M, N], after any common leading axes"
            )
        sizes = {"users": users, "antennas": antennas, "surfaces": surfaces, "elements": elements}
        for name in sizes.keys() & set(self.scenario.fixed_by_policy):
            if sizes[name] != (trained := getattr(self.scenario, name)):
                raise InputError(
                    f"the policy was trained with {name}={trained} and cannot serve "
                    f"{name}={sizes[name]}"
                )
        return self._with(sizes)

    def _with(self, sizes: dict[str, int]) -> Downlink:
        if self.scenario.pilots:
            sizes = {"pilots": self.scenario.sounding.probes * sizes["users"]} | sizes
        common = {name: getattr(self.scenario, name) for name in Downlink.defaults()}
        # A channel model's own checks, such as of positions, do not bind channels from elsewhere.
        _Given.from_fields(common | sizes | {"columns": None})
        return self.scenario.carrying(**sizes)


class ProbingPolicy(DownlinkPolicy):
    """A policy with memory. Called with channels it simulates its pilots; or lead it by hand.

    A memory is a pytree, and may have leading batch axes.
    """

    def __init__(self, *parts: Any, refine: int) -> None:
        super().__init__(*parts, refine=0)
        self.way = pilots.refining(self.way, refine)
        self.probes = self.scenario.sounding.probes
        self._follow = jax.jit(self._followed, static_argnums=0)

    def start(self, *batch: int, users: int | None = None, probes: int | None = None) -> Evidence:
        """The memory before any probe. The users and probes default to the run's."""
        count = checked("users", users or self.scenario.users, Count)
        memory = self._listener(count, checked("probes", probes or self.probes, Count)).start()
        return jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (*batch, *leaf.shape)), memory)

    def probe(self, memory: Evidence) -> Array:
        """The reflection for the next probe."""
        return self._follow("probe", memory)

    def hear(self, memory: Evidence, answer: ArrayLike) -> Evidence:
        """The memory after that probe's `answer`: the physical ``[users, antennas]`` channel."""
        answer, probes = _as_array(answer, complex), memory.answers.shape[-3]
        if answer.shape != memory.usual_answer.shape:
            raise InputError(
                f"an answer has the shape {memory.usual_answer.shape}, not {answer.shape}"
            )
        if not isinstance(memory.sent, jax.core.Tracer) and memory.sent.max() >= probes:
            raise InputError(f"all {probes} probes are answered; start(probes=N) allows more")
        return self._follow("hear", memory, answer)

    def next_frame(self, memory: Evidence) -> Evidence:
        """The memory one frame later, ready for that frame's probes."""
        if not self.scenario.frames:
            raise InputError("the policy was trained on users who stand still; call start again")
        return self._follow("age", memory)

    def design(self, memory: Evidence) -> Any:
        """``.precoder`` in √W and ``.reflection``."""
        precoder, setting = self._follow("design", memory)
        return self._named(precoder * self.scenario.root_watt, setting)

    @override
    def act(self, features: Any, action_mask: ArrayLike | None = None) -> Array:
        raise InputError("a policy with memory has start, probe, hear and design in place of act")

    def _listener(self, users: int, probes: int) -> pilots.Following:
        scenario, key = self._with({"users": users, "pilots": users * probes}), jax.random.key(0)
        parts = self.agent, self.weights, scenario.environment(False)
        return pilots.Following(
            scenario.sounding, key, self.way(*parts, key, pilots.briefing(scenario))
        )

    def _followed(self, step: str, memory: Evidence, *answers: Array) -> Any:
        *batch, probes, users, _ = memory.answers.shape
        listener = self._listener(users, probes)

        def one(memory: Evidence, *answers: Array) -> Any:
            if step == "design":
                return listener.design(listener.key, memory)
            if step == "age":
                return listener.prior.age(memory)
            reflection = listener.sounding.realised(listener.probe(listener.key, memory))
            if step == "probe":
                return reflection
            return listener.hear(memory, reflection, answers[0] * self.scenario.gain)

        return _over(batch, one)(memory, *answers)


class _Given(Downlink):
    """A downlink whose channels come from the caller, so that a run's file need not be there."""

    name: str = "given"
    cascade: bool = False

    @override
    def channels(self, key: PRNGKeyArray) -> AnyChannels:
        """Only their shapes are ever asked for."""
        g, m, n, k = self.surfaces, self.elements, self.antennas, self.users
        shapes = [(g, k, m, n)] if self.cascade else [(g, m, n), (g, k, m)]
        form = Cascade if self.cascade else Channels
        return form._make(jnp.zeros(shape, complex) for shape in ((k, n), *shapes))

    @override
    def advance(self, key: PRNGKeyArray, state: AnyChannels) -> AnyChannels:
        return state


def load_policy(
    run: str | Path,
    *,
    seed: int | None = None,
    method: str | None = None,
    refine: int | None = None,
) -> Policy:
    """The policy that `train` left in `run`. It works under `jax.jit`, and on batches.

    `seed` picks one of the run's, by default the first; `method` one of the agent's rows, such as
    ``"ppo_cdt_hard"``; and `refine` other rounds of refinement than the run's.
    """
    run = Path(checked("run", run, str)).expanduser()
    record = policies.saved_run(run)
    config, fields = record["config"], record["config"]["scenario"]
    if "split_seed" in fields:
        fields = {name: fields[name] for name in Downlink.defaults() if name in fields}
        fields |= {
            "_target_": import_path(_Given),
            "cascade": "cascaded" in record.get("links", ()),
        }
    scenario = build_scenario(fields, *map(config.get, SCENARIO_KEYWORDS))
    kind, own = class_and_fields("agent", config["agent"])
    agent = kind.from_fields(own)
    experiment = Experiment(scenario, agent, Settings(seed=config["seed"], seeds=config["seeds"]))
    weights = policies.one_seed(run, experiment, seed)
    require_known(method or agent.name, agent.policies(), "method")
    parts = scenario, agent, agent.policies()[method or agent.name], weights
    rounds = config["refine"] if refine is None else checked("refine", refine, Natural)
    if isinstance(scenario, Downlink) and not (scenario.pilots and agent.inputs == "vector"):
        return (ProbingPolicy if scenario.pilots else DownlinkPolicy)(*parts, refine=rounds)
    if rounds:
        raise InputError(f"refine does not apply to scenario={scenario.name}")
    return Policy(*parts)


def _as_array(value: Any, kind: type) -> Any:
    """Values from the host stay there: a compiled call takes them in sooner than `jnp.asarray`."""
    on_host = not any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(value))
    return (np if on_host else jnp).asarray(value, jax.dtypes.canonicalize_dtype(kind))


def _over(batch: Sequence[int], function: Callable[..., Any]) -> Callable[..., Any]:
    return functools.reduce(lambda inner, _: jax.vmap(inner), batch, function)


@functools.cache
def _design_type(*names: str) -> Any:
    return NamedTuple("Design", [(name, Array) for name in names])  # pyrefly: ignore[bad-class-definition]
