import copy
import csv
import functools
import json

import numpy as np
import pytest

import ris_jax
from ris_jax.cli.main import main
from ris_jax.experiments.statistics import interval, paired_ratio
from tests import small


@pytest.fixture
def write_run(small_run, tmp_path):
    """Writes a run with these means, in the shape of a real one."""

    def write(name, td3, solver, scenario=(), **settings):
        result = copy.deepcopy(small_run.summary)
        result["config"] |= settings
        result["config"]["scenario"] |= scenario
        result["methods"]["td3"] |= {"mean": td3, "per_seed": [td3], "ci95": [td3 - 1, td3 + 1]}
        result["methods"]["random_zf"] |= {"mean": solver, "ci95": [solver - 1, solver + 1]}
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "result.json").write_text(json.dumps(result))
        return tmp_path / name

    return write


def test_seeds_pool_and_differences_pair_on_the_same_draws(write_run, tmp_path):
    for power in (100, 20):
        for seed, (luck, gain) in enumerate([(0, 1), (10, 2), (20, 3)]):
            write_run(
                f"{power}/{seed}",
                power + luck + gain,
                power + luck,
                {"power_dbm": power},
                seed=seed,
            )
    write_run("a copy", 21, 20, {"power_dbm": 20}, seed=0)
    sweep = ris_jax.write_report(tmp_path, out=tmp_path / "report")
    assert sweep.fields == ["scenario.power_dbm"]
    row = sweep.rows[0]
    assert (row["scenario.power_dbm"], row["method"], row["seeds"], row["mean"]) == (
        20,
        "td3",
        3,
        32,
    )
    # 4.3027 is Student's 97.5% point for 2 degrees of freedom.
    assert row["high"] - 32 == pytest.approx(4.3027 * 11 / 3**0.5, rel=1e-4)
    assert (row["best_solver"], row["difference"]) == ("random_zf", 2)
    assert row["difference_high"] - 2 == pytest.approx(4.3027 / 3**0.5, rel=1e-4)
    with (tmp_path / "report" / "by_scenario.power_dbm.csv").open() as file:
        assert [(r["x"], r["td3"]) for r in csv.DictReader(file)] == [
            ("20", "32.0"),
            ("100", "112.0"),
        ]
    assert (tmp_path / "report" / "by_scenario.power_dbm.png").exists()


def test_jobs_without_a_result_are_listed(write_run, tmp_path):
    for name in ("done", "extended", "failed", "cut"):
        folder = write_run(name, 2, 1)
        saved = json.loads((folder / "result.json").read_text()) | {"command": "train"}
        saved["config"]["steps"] += name in ("extended", "failed")
        (folder / "config.json").write_text(json.dumps(saved))
    (tmp_path / "failed" / "error.txt").write_text("training diverged\n")
    (tmp_path / "cut" / "result.json").write_text("{")
    (tmp_path / "queued").mkdir()
    (tmp_path / "queued" / "job.txt").touch()
    assert {one["run"]: one["status"] for one in ris_jax.gather(tmp_path).problems} == {
        "extended": "unfinished",
        "failed": "failed",
        "cut": "unreadable",
        "queued": "not started",
    }


def test_names_stay_text_in_every_table_and_plot(write_run, tmp_path):
    write_run("a", 2, 1, {"name": r"=1|$\frac$ & 5%"})
    write_run("b", 2, 1, {"name": "<b>_x_"})
    ris_jax.write_report(tmp_path)
    text = {
        kind: (tmp_path / "report" / f"results.{kind}").read_text() for kind in ("md", "tex", "csv")
    }
    assert r"=1\|\$\\frac\$ \& 5%" in text["md"]
    assert r"\<b\>\_x\_" in text["md"]
    assert r"=1\textbar{}\$\textbackslash{}frac\$ \& 5\%" in text["tex"]
    assert r"& TD3 & $2.0 \pm 1.0$ & $" in text["tex"]
    assert "\n'=1|" in text["csv"]


def test_a_policy_evaluated_elsewhere_keeps_its_own_row(small_run, tmp_path):
    louder = ris_jax.train(
        **small.keywords({"power_dbm": 70}, seed=1, test_seed=0), out=tmp_path / "a"
    )
    moved = ris_jax.evaluate(small_run.folder, {"power_dbm": 70}, out=tmp_path / "b")
    rows = [row for row in ris_jax.gather(tmp_path).rows if row["method"] == "td3"]
    assert {row["trained.scenario.power_dbm"]: row["mean"] for row in rows} == {
        "70.0": louder.methods["td3"]["mean"],
        "60.0": moved.methods["td3"]["mean"],
    }


@pytest.mark.parametrize(
    ("scenario", "field"), [({"_target_": "mine.Sub"}, "scenario._target_"), ({}, "folder")]
)
def test_no_run_hides_another(write_run, tmp_path, scenario, field):
    write_run("a", 2, 1)
    write_run("b", 3, 1, scenario)
    sweep = ris_jax.gather(tmp_path)
    assert sweep.fields == [field]
    assert sorted(row["mean"] for row in sweep.rows if row["method"] == "td3") == [2, 3]


def test_fields_that_change_together_are_all_shown(write_run, tmp_path):
    write_run("a", 2, 1, {"power_dbm": 30, "efficiency": 1.0})
    write_run("b", 1, 0.5, {"power_dbm": 33, "efficiency": 0.1})
    sweep = ris_jax.write_report(tmp_path)
    assert sweep.fields == ["scenario.power_dbm", "scenario.efficiency"]
    assert len(list(sweep.folder.glob("by_*.png"))) == 1


def test_seeds_on_one_file_keep_the_interval_over_its_draws(write_run, tmp_path):
    for seed in range(3):
        write_run(str(seed), 5, 4, {"draws": 8, "split_seed": None}, seed=seed)
    row = ris_jax.gather(tmp_path).rows[1]
    assert (row["method"], row["low"], row["high"]) == ("random_zf", 3, 5)


def test_one_value_has_no_interval(tmp_path):
    result = ris_jax.solve(small.SCENARIO, samples=1, methods="random_zf", out=tmp_path)
    assert result.methods["random_zf"]["ci95"] == [None, None]
    assert " to " not in repr(result) + repr(ris_jax.gather(tmp_path))


def test_intervals_cover_the_truth_95_times_in_100():
    random = np.random.default_rng(0)
    covered = []
    for _ in range(1000):
        draws = random.exponential(1, 200)
        values = 0.9 * draws + random.normal(0, 0.05, (5, 1)) + random.normal(0, 0.1, (5, 200))
        limits = interval(values), paired_ratio(values, draws[None])
        covered.append([low < 0.9 < high for _, low, high in limits])
    np.testing.assert_allclose(np.mean(covered, 0), 0.95, atol=0.025)


def test_a_metric_an_axis_methods_and_labels_are_chosen(write_run, tmp_path):
    for power, bits in [(20, 1), (20, 2), (30, 1), (30, 2)]:
        path = write_run(f"{power}/{bits}", 2, 1, {"power_dbm": power}, bits=bits) / "result.json"
        result = json.loads(path.read_text())
        least = power + bits
        result["methods"]["td3"]["min_rate"] = {"mean": least, "ci95": [least - 0.25, least + 0.25]}
        path.write_text(json.dumps(result))
    chosen = ["metric=min_rate", "x=scenario.power_dbm", "methods=[td3]", "labels={bits:B_%}"]
    assert main(["report", f"runs={tmp_path}", *chosen]) == 0
    (table,) = (tmp_path / "report").glob("by_*.tex")
    assert table.read_text().splitlines()[2:7] == [
        r"& \multicolumn{2}{c}{Least rate (bit/s/Hz)} \\",
        r"Transmit power (dBm) & 20 & 30 \\",
        r"\midrule",
        r"B\_\% = 1 & $21.00 \pm 0.25$ & $31.00 \pm 0.25$ \\",
        r"B\_\% = 2 & $22.00 \pm 0.25$ & $32.00 \pm 0.25$ \\",
    ]
    every = ris_jax.gather(tmp_path).metric_rows
    assert len(every) == 4 * 2 * 4
    for name, wrong in {"metric": "min_rat", "x": "bit", "methods": "td"}.items():
        with pytest.raises(ris_jax.InputError, match=f"unknown .* '{wrong}' .did you mean"):
            ris_jax.write_report(tmp_path, **{name: wrong})
    assert table.exists()


def test_published_values_are_marked_beside_a_sweep(write_run, tmp_path):
    for pilots in (6, 60):
        write_run(f"{pilots}", 4, 3, {"pilots": pilots}, steps=6000 // pilots)
    folder = ris_jax.write_report(tmp_path, cited="jiang2021").folder
    with (folder / "by_scenario.pilots.csv").open() as file:
        rows = {float(row["x"]): row for row in csv.DictReader(file)}
    (column,) = (
        name
        for name in rows[30]
        if name.startswith("Network") and "_low" not in name and "_high" not in name
    )
    assert (float(rows[30][column]), float(rows[60]["td3"])) == (5.242, 4)
    assert "Network, Jiang et al. (2021)" in (folder / "by_scenario.pilots.tex").read_text()
    with pytest.raises(ris_jax.InputError, match="values are of weighted_sum_rate"):
        ris_jax.write_report(tmp_path, cited="jiang2021", metric="min_rate")


def test_learning_curves_and_distributions_hold_the_runs_own_numbers(small_run, tmp_path):
    ris_jax.write_report(small_run.folder, out=tmp_path)
    read = functools.partial(np.genfromtxt, delimiter=",", names=True, dtype=None, encoding="utf-8")
    curves, spread = (
        read(tmp_path / f"{stem}.csv") for stem in ("learning_curves", "distribution")
    )
    np.testing.assert_allclose(curves["y"], read(small_run.folder / "learning_curve.csv")["mean"])
    own, scores = spread[spread["curve"] == "TD3"], small_run.scores()["td3_weighted_sum_rate"]
    assert set(spread["curve"]) == {"TD3", "Random; ZF"}
    np.testing.assert_allclose([np.mean(scores <= x) for x in own["x"]], own["y"], atol=0.13)
