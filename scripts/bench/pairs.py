"""One run of `ao` on the Guo file for each surface and objective, and `sdr` beside the first."""

import itertools
import statistics

from ris_jax.cores import core_count, use_all_cores
from ris_jax.experiments.config import build_scenario
from scripts.bench.harness import ROUNDS, one_round
from scripts.bench.solving import method
from scripts.guo import OBJECTIVES, SURFACES, guo_file

DRAWS = 96


def main() -> None:
    """The pairs take turns, as the sides of other rows do. `sdr` runs once, on a draw a core."""
    works = {
        (surface, objective): method(
            build_scenario(guo_file(), None, SURFACES[surface], OBJECTIVES[objective]), "ao", DRAWS
        )
        for surface, objective in itertools.product(SURFACES, OBJECTIVES)
    }
    for work in works.values():
        work.run()
    rounds = [{pair: one_round(work) for pair, work in works.items()} for _ in range(ROUNDS)]
    seconds = {pair: statistics.median(one[pair] for one in rounds) for pair in works}
    usual = seconds["passive", "sum_rate"]
    print(f"| ms a draw (ratio) | {' | '.join(OBJECTIVES)} |\n{'|---' * (1 + len(OBJECTIVES))}|")
    for surface in SURFACES:
        row = (seconds[surface, objective] for objective in OBJECTIVES)
        print(f"| {surface} | {' | '.join(f'{1e3 * x:.2f} ({x / usual:.1f})' for x in row)} |")
    ao = method(build_scenario(guo_file()), "ao", core_count())
    # At the default tolerance it takes many minutes.
    sdr = method(build_scenario(guo_file(solver_tolerance=1e-3)), "sdr", core_count())
    took = one_round(sdr)
    print(f"sdr: {took:.1f} s a draw ({took / usual:,.0f})")
    print(f"rates on those draws: sdr {sdr.check():.3f}, ao {ao.check():.3f}")


if __name__ == "__main__":
    use_all_cores()
    main()
