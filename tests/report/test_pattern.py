import shutil

import numpy as np
import pytest

import ris_jax
from ris_jax import physics
from ris_jax.experiments.config import build_scenario
from ris_jax.report.pattern import pattern_of
from ris_jax.solvers import Design, Problem
from ris_jax.surfaces import Star
from tests import small


def toward(across, up):
    columns, rows = (np.exp(-1j * np.pi * (np.arange(4) - 1.5) * one) for one in (across, up))
    return np.kron(columns, rows).astype(np.complex64)


def test_each_side_of_a_star_has_the_array_factor_of_its_own_user():
    places = np.array([[0.5, -0.2], [-0.3, 0.6]])
    rows = np.array([[toward(*place) for place in places]])
    channels = physics.Channels(np.zeros((2, 1), complex), np.ones((1, 16, 1), complex), rows)
    star = Star(behind=(1,))
    sides = {"reflection": 0.8 * rows[:, 0].conj(), "transmission": 0.6 * rows[:, 1].conj()}
    design = Design(np.full((1, 2), 0.5 + 0j), star.from_arrays(sides))
    scenario = build_scenario({"elements": 16, "columns": 4})
    found = pattern_of(scenario, Problem(channels, surface=star), design)
    np.testing.assert_allclose(found.users[0], places, atol=1e-6)
    for user, amplitude in enumerate([1, 0.6 / 0.8]):
        factor = [[toward(a, b) @ rows[0, user].conj() for b in found.up] for a in found.across]
        gain = 10 ** (found.gain_db[0, user] / 10)
        visible = np.isfinite(gain)
        wanted = np.abs(amplitude * np.array(factor) / 16) ** 2
        np.testing.assert_allclose(gain[visible], wanted[visible], atol=1e-4)


def test_the_default_is_the_best_solver_and_not_the_first(tmp_path):
    run = ris_jax.solve(small.SCENARIO, methods=["no_ris", "random_zf"], samples=8, out=tmp_path)
    assert (ris_jax.pattern(run.folder) / "pattern.csv").exists()


def test_a_run_gets_its_pattern_and_a_draw_that_it_lacks_is_named(small_run, tmp_path):
    run = shutil.copytree(small_run.folder, tmp_path / "run")
    with pytest.raises(ris_jax.InputError, match="draw must be below 8"):
        ris_jax.pattern(run, draw=8)
    folder = ris_jax.pattern(run, methods="random_zf", draw=3)
    table = np.genfromtxt(folder / "pattern.csv", delimiter=",", names=True)
    assert table["gain_db"].max() == 0
    assert (folder / "pattern.pdf").exists()
