"""The act, store and learn cycle that DQN and TD3 share."""

import abc
from collections.abc import Callable
from typing import Any, ClassVar, Literal, NamedTuple, override

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray

from ris_jax.agents import replay
from ris_jax.agents.base import Agent, Noted, when
from ris_jax.agents.rollout import Episodes, Transition, advance, start_episodes
from ris_jax.cores import on_cpu
from ris_jax.environment import Environment, Observation, Params
from ris_jax.fields import Count, Fraction, InputError, Natural, NonNegative, Positive
from ris_jax.networks.mlp import Activation, Normalization

NOTE_EVERY = 8


class OffPolicyState(NamedTuple):
    """One seed's whole training state."""

    learner: Any
    noise: Any
    episodes: Episodes
    replay: Transition
    key: PRNGKeyArray


class OffPolicy(Agent[OffPolicyState]):
    """An agent that learns from a replay. Schedules count environment steps."""

    grows_with_width: ClassVar[tuple[str, ...]] = (
        "environments",
        "batch_size",
        "replay_size",
        "warmup_steps",
        "exploration_steps",
        "anneal_steps",
    )

    noted: ClassVar[tuple[str, ...]] = ("reward",)

    hidden: tuple[Count, ...] | Literal["paper"] = (128, 128)
    """Hidden widths; "paper" derives them from the observation and action sizes."""
    width_cap: Count | None = 256
    """Upper limit on each "paper" width; null for none."""
    activation: Activation = "relu"
    normalization: Normalization = "none"
    optimizer: Literal["adam", "rmsprop"] = "adam"
    learning_rate: Positive = 1e-3
    decay: NonNegative = 0.0
    """The learning rate after n updates is ``learning_rate / (1 + decay·n)``."""
    anneal_steps: Natural = 0
    """Steps of learning over which that rate also falls linearly; 0 for no such fall."""
    anneal_to: Fraction = 0.1
    """The share of it that is left after `anneal_steps`."""
    discount: Fraction = 0.99
    reward_scale: Positive = 1.0
    centered: bool = False
    """Subtract each batch's mean from its targets, as relative value iteration does. Values then
    stay near 0 at any discount. It shifts every reward alike, so episodes must never terminate."""
    target_rate: Fraction = 0.005
    """Share of the online weights that each target update takes; 1 copies them."""
    batch_size: Count = 256
    replay_size: Count = 100_000
    warmup_steps: Natural = 1000
    """Steps gathered before the first update."""
    updates: Count = 1
    """Gradient updates in each iteration that learns."""
    update_every: Count = 1
    """Iterations from one that learns to the next."""
    exploration_steps: Count = 100_000
    """Steps over which exploration falls linearly from its start to its end."""

    @abc.abstractmethod
    def init_learner(self, key: PRNGKeyArray, env: Environment, observation: Observation) -> Any:
        """Networks and optimiser states."""

    def init_noise(self, env: Environment) -> Any:
        """What exploration remembers between steps."""
        return None

    @abc.abstractmethod
    def explore(
        self, key: PRNGKeyArray, state: OffPolicyState, progress: Array, env: Environment
    ) -> tuple[Array, Any]:
        """An action for each episode and the next noise state; `progress` runs from 0 to 1."""

    def exploration(self, progress: Array) -> Array | None:
        """The size of its random moves, if `noted` has "exploration"."""
        return None

    @abc.abstractmethod
    def learn(
        self, key: PRNGKeyArray, learner: Any, batch: Transition, count: Array, env: Environment
    ) -> Any:
        """One gradient update, after `count` earlier ones. It may be `Noted`."""

    @override
    def check(self) -> None:
        if self.replay_size < self.environments:
            raise InputError(
                f"agent.replay_size ({self.replay_size}) must hold at least one step of all "
                f"agent.environments ({self.environments})"
            )

    @property
    @override
    def steps_to_learn(self) -> int:
        return self.steps_for(1)

    def steps_for(self, updates: int) -> int:
        """The environment steps after which so many updates have been made."""
        return (self._warmup + -(-updates // self.updates) * self.update_every) * self.environments

    def widths(self, *paper: int) -> tuple[int, ...]:
        """`hidden`, or with ``hidden="paper"`` the given widths under the cap."""
        if self.hidden != "paper":
            return self.hidden
        return tuple(min(width, self.width_cap or width) for width in paper)

    def gradient_step(self, learning_rate: float, every: int = 1) -> optax.GradientTransformation:
        """The optimiser, with the falling learning rate. It steps at one in `every` updates."""

        def schedule(count: Array) -> Array:
            rate = learning_rate / (1 + self.decay * count)
            if self.anneal_steps:
                rate *= 1 + self.progress(count * every, self.anneal_steps) * (self.anneal_to - 1)
            return rate

        return getattr(optax, self.optimizer)(schedule)

    def progress(self, count: Array, steps: int) -> Array:
        """From 0 to 1: the share of so many `steps` of learning that `count` updates make."""
        steps_per_update = self.environments * self.update_every / self.updates
        return jnp.minimum(count * (steps_per_update / steps), 1)

    def bootstrap(self, batch: Transition, value: Callable[[Observation], Array]) -> Array:
        """``reward + discount · value(next observation)``, where only termination ends the sum."""
        target, later = self.reward_scale * batch.reward, batch.next_observation
        if later is not None:
            target += jnp.where(batch.terminated, 0, self.discount * value(later))
        return target - target.mean() if self.centered else target

    @override
    def init(self, key: PRNGKeyArray, env: Environment, params: Params) -> OffPolicyState:
        learner_key, episode_key, key = jax.random.split(key, 3)
        episodes = start_episodes(episode_key, self.environments, env, params)
        learner = self.init_learner(learner_key, env, env.blank_observation(params))
        state = OffPolicyState(learner, self.init_noise(env), episodes, None, key)  # pyrefly: ignore[bad-argument-type]
        _, batch = jax.eval_shape(lambda: self._gather(key, state, jnp.zeros(()), env, params))
        return state._replace(replay=replay.empty_replay(batch, self.replay_size))

    @override
    def iterate(
        self, state: OffPolicyState, iteration: Array, env: Environment, params: Params
    ) -> Noted[OffPolicyState]:
        gather_key, learn_key, key = jax.random.split(state.key, 3)
        progress = jnp.minimum(iteration * (self.environments / self.exploration_steps), 1)
        state, batch = self._gather(gather_key, state, progress, env, params)
        memory = replay.store(state.replay, batch, iteration)
        batches = len(memory.reward) // self.environments
        stored = jnp.minimum(iteration + 1, batches) * self.environments

        notes = self.note(reward=batch.reward.mean())
        if (exploration := self.exploration(progress)) is not None:
            notes += self.note(exploration=exploration)

        def update(count: Array, last: Noted) -> Noted:
            sample_key, update_key = jax.random.split(jax.random.fold_in(learn_key, count))
            batch = replay.sample(sample_key, memory, stored, self.batch_size)
            return self.with_notes(
                self.learn(update_key, last.value, batch, count, env), last.notes
            )

        first, stop = self._updates_before(iteration), self._updates_before(iteration + 1)

        def all_updates(last: Noted) -> Noted:
            return jax.lax.fori_loop(0, self.updates, lambda n, x: update(first + n, x), last)

        if on_cpu() or self.update_every > 1:
            # The loop is empty in an iteration that does not learn, so no branch holds the replay.
            learner, notes = jax.lax.fori_loop(first, stop, update, Noted(state.learner, notes))
        else:
            learner, notes = when(stop > first, all_updates, Noted(state.learner, notes))
        return Noted(state._replace(learner=learner, replay=memory, key=key), notes)

    def sampled_note(self, count: Array, measure: Callable[[], dict[str, Array]]) -> Array:
        """A note of every `NOTE_EVERY`-th update. Of each, it would slow a small network down."""
        return when(count % NOTE_EVERY == 0, lambda _: self.note(**measure()), self.note())

    def _updates_before(self, iteration: Array) -> Array:
        return jnp.maximum(iteration - self._warmup, 0) // self.update_every * self.updates

    @property
    def _warmup(self) -> int:
        """Iterations that only gather."""
        return max(-(-self.warmup_steps // self.environments) - 1, 0)

    def _gather(
        self,
        key: PRNGKeyArray,
        state: OffPolicyState,
        progress: Array,
        env: Environment,
        params: Params,
    ) -> tuple[OffPolicyState, Transition]:
        explore_key, step_key = jax.random.split(key)
        actions, noise = self.explore(explore_key, state, progress, env)
        episodes, batch = advance(step_key, state.episodes, actions, env, params)
        return state._replace(episodes=episodes, noise=noise), batch
