"""Published values, to draw beside a sweep's own."""

import math
from collections.abc import Mapping

from ris_jax.fields import Config, InputError, checked, require_known
from ris_jax.presets import preset_names, read_preset


class Cited(Config):
    """A file in ``published``: each curve's label, and its value at each `x`."""

    x: str
    metric: str
    curves: Mapping

    def limits(self) -> dict[str, dict[float, tuple[float, float, float]]]:
        """As a sweep's curves have them, with no interval."""
        found = {}
        for label, points in self.curves.items():
            pairs = list(checked(f"cited: {label}", points, Mapping).items())
            pairs = checked(f"cited: {label}", pairs, tuple[tuple[float, float], ...])
            found[str(label)] = {x: (value, math.nan, math.nan) for x, value in pairs}
        return found


def read_cited(name: str, x: str | None) -> Cited:
    """The values of this name, for a plot over `x` or over their own field."""
    require_known(name, preset_names("published"), "cited")
    cited = Cited.from_fields(read_preset("published", name))
    if x not in (None, cited.x):
        raise InputError(f"cited={name} has values over {cited.x}, not over x={x}")
    return cited
