"""The best precoder for a setting of the surface."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from ris_jax.physics import Channels, abs2, matmul, normalize
from ris_jax.physics.precoding import Channel, Precoder, mmse_precoder, root
from ris_jax.solvers.annealing import anneal
from ris_jax.solvers.ascent import Stopping, ascend, keep_better
from ris_jax.solvers.problem import Problem
from ris_jax.surfaces import Design, Link
from ris_jax.surfaces.base import Setting

TILT = 0.1
ESTIMATE_STEPS = 2
BACKOFFS_DB = (0, 10, 20)


def alternates(problem: Problem) -> bool:
    """Whether steps on the precoder and on the surface in turn can solve this problem."""
    return problem.objective.smooth and not problem.surface.binds_precoder


@jax.jit
def first_precoder(h: Channel) -> Precoder:
    """MMSE beams at nearly equal powers. Equal ones would tie users with like channels for ever."""
    headings = normalize(h, 1)
    likeness = (abs2(matmul(headings, headings.conj().T)) * (1 - jnp.eye(len(h)))).max(1)
    shares = 1 + TILT * jnp.linspace(1, -1, len(h)) * likeness
    return mmse_precoder(h, (shares / shares.sum()).astype(h.real.dtype))


def single_user_precoder(problem: Problem, link: Link) -> Precoder:
    """All power to the best user, which no small step may reach from a shared precoder."""
    h = link.whitened
    served = np.array(problem.objective.served(len(h)))
    best_user = jnp.argmax(served * problem.weights * jnp.log1p(abs2(h).sum(1)))
    return normalize(h.conj().T * (jnp.arange(len(h)) == best_user))


def best_leap(problem: Problem, link: Link, design: Design) -> tuple[Array, Design]:
    """The better of all power to one user, and these beams a step nearer to water-filling.

    WMMSE moves a user's power about 1/SINR of the way there, so at high SNR it stalls.
    """
    sinr, power = problem.report(design, link).sinr, abs2(design.precoder).sum()
    filled = normalize(normalize(design.precoder, 0) * root(sinr * problem.weights / (1 + sinr)))
    leaps = jnp.stack([single_user_precoder(problem, link), filled * root(power)])

    def merit(precoder: Precoder) -> Array:
        return problem.objective.merit(problem.report(design._replace(precoder=precoder), link))

    alone, refilled = zip(jax.vmap(merit)(leaps), leaps, strict=True)
    value, precoder = keep_better(refilled, alone)
    return value, design._replace(precoder=precoder)


def improve(problem: Problem, design: Design, stopping: Stopping) -> tuple[Array, Design]:
    """The merit and the design after steps on the precoder alone."""
    if not alternates(problem):
        design = anneal(problem, design, stopping, fixed=True).design
        return problem.merit(design), design
    objective, link = problem.objective, problem.link(design.reflection)

    def scored(precoder: Precoder) -> tuple[Array, Precoder]:
        precoder = problem.allocate(link, precoder)
        return objective.merit(problem.report(design._replace(precoder=precoder), link)), precoder

    def step(last: Precoder) -> tuple[Array, Precoder]:
        report = problem.report(design._replace(precoder=last), link)
        return scored(objective.precoder_step(link, last, report))

    merit, precoder = ascend(step, scored(design.precoder), stopping)
    return merit, design._replace(precoder=precoder)


@jax.jit
def precoded(problem: Problem, start: Design, stopping: Stopping = Stopping()) -> Design:
    """The best of `improve` and of a leap in the powers, from several totals if less may do."""
    link = problem.link(start.reflection)
    if problem.objective.full_power and alternates(problem):
        improved = improve(problem, start, stopping)
        return keep_better(best_leap(problem, link, improved[1]), improved)[1]
    precoder, binds = single_user_precoder(problem, link), problem.surface.binds_precoder
    if not alternates(problem):
        alone = Design(precoder, problem.project(precoder, start[1]) if binds else start[1])
        return keep_better((problem.merit(alone), alone), improve(problem, start, stopping))[1]
    # How many users are worth serving depends on the power, so each level has its own optimum.
    firsts = jnp.stack([precoder, *(start.precoder * 10 ** (-db / 20) for db in BACKOFFS_DB)])
    merits, designs = jax.lax.map(
        lambda one: improve(problem, Design(one, start[1]), stopping), firsts
    )
    return jax.tree.map(lambda leaf: leaf[merits.argmax()], designs)


def for_estimate(
    problem: Problem, setting: Setting, h: Channel, leanings: Float[Array, "users 4"] | None = None
) -> Design:
    """MMSE beams and a few of the objective's own steps, with errors counted as more noise.

    `leanings` are logits of each user's share of power, its regard, that allowance and the level.
    """
    objective = problem.objective
    share, regard, allowance, level = jnp.zeros((4, len(h))) if leanings is None else leanings.T
    link = Link(h, jnp.exp(allowance))
    gains = abs2(link.whitened).sum(1) + 1e-6
    worth = jnp.log(problem.priorities / problem.priorities.mean() + 0.05)
    shares = jax.nn.softmax(share + worth + 2 * jnp.log(gains / (1 + gains)))
    shares *= 1 if objective.full_power else jax.nn.sigmoid(2 * level.mean())
    precoder = mmse_precoder(link.whitened, shares, shares * jnp.exp(3 * jnp.tanh(regard / 3)))

    def step(precoder: Array, _: None) -> tuple[Array, None]:
        report = problem.report(Design(precoder, setting), link)
        return objective.precoder_step(link, precoder, jax.lax.stop_gradient(report)), None

    if objective.smooth:
        precoder, _ = jax.lax.scan(step, precoder, length=ESTIMATE_STEPS)
    return Design(problem.allocate(link, precoder), setting)


def wmmse(
    h: Channel, weights: Float[ArrayLike, " #users"] = 1.0, stopping: Stopping = Stopping()
) -> Precoder:
    """The precoder for the weighted sum rate on the effective channel `h`.

    >>> wmmse(jnp.array([[1.0 + 0j, 0], [0, 0]])).real.round(3).tolist()
    [[1.0, 0.0], [0.0, 0.0]]
    """
    h = jnp.asarray(h)
    problem = Problem(Channels(h, 0 * h[None, :1], 0 * h[None, :, :1]), weights)
    return precoded(problem, Design(first_precoder(h), 0 * h[:1, :1]), stopping).precoder
