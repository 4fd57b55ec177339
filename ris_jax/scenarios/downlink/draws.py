"""One draw of the channels, and the limits on it."""

from typing import NamedTuple

import numpy as np

from ris_jax.fields import InputError
from ris_jax.physics import Channels
from ris_jax.physics.channels import AnyChannels
from ris_jax.physics.rates import precise_snr_db
from ris_jax.surfaces import Surface

MAX_ENTRIES = 2**24
"""Channel coefficients in one draw; the default mmWave draw has 2,960."""
MAX_USERS = 1024


class Draw(NamedTuple):
    """Physical channels, and the estimate that methods see; None when it is exact."""

    true: AnyChannels
    estimate: AnyChannels | None

    @property
    def known(self) -> AnyChannels:
        """What a method sees."""
        return self.true if self.estimate is None else self.estimate


def check_draw_size(surfaces: int, elements: int, antennas: int, users: int) -> None:
    """Refuse sizes past the limits."""
    entries = surfaces * elements * (antennas + users) + antennas * users
    if entries > MAX_ENTRIES or users > MAX_USERS:
        raise InputError(
            f"surfaces={surfaces}, elements={elements}, antennas={antennas} and users={users} are "
            f"past the limits of {MAX_ENTRIES:,} channel coefficients a draw and {MAX_USERS} users"
        )


def check_snr(stacked: AnyChannels, surface: Surface, power_dbm: float, noise_dbm: float) -> None:
    """Refuse draws on which a design could reach an SNR that the precision cannot hold."""
    if isinstance(stacked, Channels):
        hops = _norms(stacked.bs_ris, 2)[..., None], _norms(stacked.ris_user, 1)
        through = surface.reach(*hops, power_dbm, noise_dbm)
    else:
        through = _norms(stacked.cascaded, 1).sum(-1)
    amplitude = (_norms(stacked.direct, 1) + through.sum(-2)).max()
    snr_db = power_dbm - noise_dbm + 20 * np.log10(max(amplitude, 1e-300))
    if snr_db > (limit_db := precise_snr_db()):
        raise InputError(
            f"the SNR reaches {snr_db:.0f} dB, and past {limit_db:.0f} dB rounding would decide "
            f"the rates; check the units of the channels, of power_dbm={power_dbm:g} and of "
            f"noise_dbm={noise_dbm:g}"
        )


def _norms(link: object, axes: int) -> np.ndarray:
    """Over the last axes, in double precision, where no square overflows."""
    values = np.asarray(link)
    flat = values.reshape(*values.shape[:-axes], -1)
    real, imaginary = (np.einsum("...i,...i", x, x, dtype=float) for x in (flat.real, flat.imag))
    return np.sqrt(real + imaginary)
