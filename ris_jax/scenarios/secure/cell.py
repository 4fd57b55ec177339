"""The fields of the secure scenario, and their checks."""

import math
from typing import Annotated, Literal

from ris_jax.fields import TRACED, Config, Count, Fraction, InputError, NonNegative, Seed, between
from ris_jax.physics.rates import precise_snr_db

Metres = Annotated[float, between(-1e6, 1e6)]
Turn = Annotated[int, between(-1024, 1024)]

PAPER_TURNS = (-3, -1, 0, 1, 3)
STRUCTURED_TURNS = (-5, -2, -1, 0, 1, 2, 5)


class Cell(Config):
    """Everything that the links, the observations and the baselines depend on."""

    name: str = "secure"
    bits: Count | None = None
    formulation: Literal["structured", "paper"] = "structured"
    """What the agent sees: named measurements, or the channel estimate and the reflection."""
    antennas: Annotated[int, between(1, 64)] = 2
    users: Annotated[int, between(1, 64)] = 2
    elements: Annotated[int, between(1, 1024)] = 32
    bs_position_m: tuple[Metres, Metres, Metres] = (0.0, 0.0, 10.0)
    surface_position_m: tuple[Metres, Metres, Metres] = (-2.0, 5.0, 5.0)
    area_m: Annotated[float, between(0, 1e6)] = 10.0
    """Side of the square, with a corner at the origin, over which receivers are uniform."""
    receiver_height_m: Metres = 1.5
    rician_factor: Annotated[float, between(0, 1e12)] = 10.0
    """Linear, and the same on every link."""
    noise: Annotated[float, between(1e-12, 1e12)] = 0.5
    """Linear. Each link has mean power 1, and so has each user's stream."""
    csi_error: Annotated[float, between(0, 1e6)] = 0.01
    """Variance of the error on each entry of the estimated effective channel."""
    secrecy_target: NonNegative = 1.0
    """A step is an outage when any user's secrecy rate is below this, in bit/s/Hz."""
    outage_penalty: NonNegative = 5.0
    episode_steps: Annotated[int, between(1, 1000)] = 20
    beam_steps: tuple[Turn, ...] | None = None
    """By how many DFT beams each action turns the surface; null takes the formulation's set."""
    best_beam_draws: Count = 128
    """Scattering draws on which `best_beam` compares the beams of a layout."""
    bandit_episodes: Count = 8192
    bandit_epsilon: Fraction = 0.5
    bandit_seed: Annotated[Seed, TRACED] = 0

    def check(self) -> None:
        if self.beam_steps is not None and len(set(self.beam_steps)) < max(len(self.beam_steps), 2):
            raise InputError(
                f"scenario.beam_steps must be two or more different steps, not {self.beam_steps}"
            )
        if self.surface_position_m == self.bs_position_m:
            raise InputError(
                "scenario.surface_position_m is the base station's, so no direction joins them"
            )
        # An error in the estimate leaks more than rounding does, so it counts with the noise.
        peak = self.antennas * (self.elements + 1) ** 2 / (self.noise + self.csi_error)
        if (snr_db := 10 * math.log10(peak)) > precise_snr_db():
            raise InputError(
                f"the SNR reaches {snr_db:.0f} dB, and past {precise_snr_db():.0f} dB rounding "
                "would decide the rates; scenario.noise is linear, against a power of 1"
            )

    @property
    def turns(self) -> tuple[int, ...]:
        """The step of each action, in beams."""
        return self.beam_steps or (PAPER_TURNS if self.formulation == "paper" else STRUCTURED_TURNS)
