"""Whole runs through the public calls, and the files that they leave."""

import numpy as np
import pytest

import ris_jax
from ris_jax.report.flights import plot_flights
from ris_jax.scenarios.uav import Uav
from tests import uav_oracle as oracle

FIELDS = oracle.SMALL | {"slots": 400, "leg_slots": (1, 20), "end_cell": (4, 0)}
SITE = Uav(**FIELDS)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    settings = {"steps": 40_000, "eval_every": 4_000, "methods": ["dp"], "quiet": True}
    agent = {"exploration_steps": 20_000}
    return ris_jax.train(SITE, agent, out=tmp_path_factory.mktemp("uav"), **settings)


def saved_flight(run, name):
    return {part: run.solution()[f"{name}_{part}"] for part in ("position", "user", "duration")}


def table(path):
    return np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8")


def test_saved_flights_replay_in_float64_to_what_the_result_says(run):
    rates = {}
    for name, entry in run.methods.items():
        rates[name], megabits = oracle.replay(SITE, **saved_flight(run, name))
        assert entry["mean"] == pytest.approx(rates[name], rel=1e-5)
        np.testing.assert_allclose(entry["flight"]["sent_megabits"], megabits, rtol=1e-4)
        assert entry["flight"]["task_met"] == (megabits >= SITE.tasks).tolist()
    share = run.methods["ddqn"]["share"]["mean"]
    assert share == pytest.approx(rates["ddqn"] / rates["dp"], rel=1e-5)


def test_ddqn_learns_to_come_near_the_optimum_with_all_tasks_met(run):
    ddqn = run.methods["ddqn"]
    assert table(run.folder / "learning_curve.csv")["mean"][0] < 0.8 * ddqn["mean"]
    assert 0.95 < ddqn["share"]["mean"] <= 1
    assert ddqn["tasks_met"]["mean"] == 1


def test_the_plots_come_with_their_numbers(run):
    for view in ("3d", "above", "height"):
        assert (run.folder / f"flight_{view}.png").read_bytes().startswith(b"\x89PNG")
        assert (run.folder / f"flight_{view}.pdf").read_bytes().startswith(b"%PDF")
    path, flight = table(run.folder / "flight_path_ddqn.csv"), saved_flight(run, "ddqn")
    np.testing.assert_array_equal([path["x"], path["y"], path["height"]], flight["position"].T)
    np.testing.assert_allclose(np.diff(path["seconds"]), flight["duration"], atol=2e-3)
    assert path["user"][1:].tolist() == flight["user"].tolist()
    assert ("eavesdropper", 0, 150, 110, 0) in table(run.folder / "flight_places.csv").tolist()
    for x, y, secrecy in table(run.folder / "flight_map.csv"):
        options = [oracle.rates(SITE, (x, y, z), k)[1] for z in (30, 50, 70) for k in range(3)]
        assert secrecy == pytest.approx(max(options), abs=1e-3)


def test_plots_take_any_name_and_a_map_of_one_cell_with_no_secrecy(tmp_path):
    site = Uav(cells=(1, 1), users=1, height=30, blocked=True, phases="none")
    flight = {"position": np.tile([5.0, 5, 30], (2, 1)), "user": [0], "duration": [1.0]}
    plot_flights(tmp_path / "flight", site, {r"_$\oops$/../x": flight})
    assert len(list(tmp_path.glob("flight_path_*.csv"))) == 1
    assert table(tmp_path / "flight_map.csv")["secrecy"] == 0
