"""Plans, claims and plots on runs whose results are made up, so that the answers are known."""

import csv
import dataclasses
import math
import sys

import numpy as np
import pytest

from ris_jax.experiments import folder as files
from ris_jax.experiments import writing
from ris_jax.figures.claims import judge, judge_all, wanted_runs
from ris_jax.figures.claims_files import write_claims
from ris_jax.figures.evidence import Claim, weigh
from ris_jax.figures.plan import plan_figures
from ris_jax.figures.plots import PLOTS
from ris_jax.figures.runs import pieces, unfinished
from ris_jax.figures.verdicts import Verdict
from ris_jax.presets import preset_names, read_preset
from ris_jax.report.style import method_style

WORTH = {"td3": 1.307, "dqn": 0.5, "random_zf": 0.01, "ddqn": 1.58, "ppo_cdt": 2.0}


def make_up(run, factor=1.0, start=0.0):
    """Rates in proportion to `WORTH`, the elements and the draw, reached halfway through."""
    scenario, agent, settings = run.experiment
    method = agent.name if agent else settings.methods[0]
    draws = np.resize([2.0, 2, 1, 3], run.experiment.sample_count) * (1 + run.experiment.test_seed)
    rates = factor * WORTH.get(method, 1.0) * scenario.elements * draws[None]
    writing.make_folder(run.folder)
    writing.write_npz(run.folder / files.SCORES, {f"{method}_{scenario.metrics[0].name}": rates})
    # It hovers 30 m from the last user, or with random phases 90 m.
    away_m = 90 if getattr(scenario, "phases", "") == "random" else 30
    flight = {"position": np.tile([560.0, 420 + away_m, 50], (3, 1))}
    flight |= {"user": np.zeros(2, int), "duration": np.ones(2)}
    writing.write_npz(run.folder / files.SOLUTION, {f"{method}_{k}": v for k, v in flight.items()})
    halfway = 100 if method == "td3" else 50
    shares = {0: start, halfway // 2: 0.5, halfway: 0.95, 400: 1.0}
    curve = [{"step": k, f"seed_{settings.seed}": v * rates.mean()} for k, v in shares.items()]
    writing.write_csv(run.folder / f"{files.CURVE}.csv", curve)
    methods = {method: {"seconds_per_sample": 1.0 if agent else 4.0}}
    config = run.experiment.to_json()
    writing.write_json(
        run.folder / files.RESULT, {"format": 2, "config": config, "methods": methods}
    )


@pytest.fixture(scope="module")
def figures(tmp_path_factory):
    planned = plan_figures("all", "standard", tmp_path_factory.mktemp("figures"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("os.fsync", lambda _: None)
        for run in unfinished([*(r for f in planned for r in f.runs), *wanted_runs(planned)]):
            make_up(run)
    return {figure.name: figure for figure in planned}


@pytest.fixture(scope="module")
def findings(figures):
    return judge_all(list(figures.values()))


@pytest.mark.parametrize(
    ("claim", "measured", "verdict"),
    [
        ("TD3 is 30.7% over", 1.307, Verdict.HOLDS),
        ("1-bit DQN is 45.3% over", 50, Verdict.DIRECTION),
        ("4-bit DQN is 4.5% over", 0.5, Verdict.FAILS),
        ("Every method's rate rises with M", 2, Verdict.HOLDS),
        ("DQN converges before TD3", 2, Verdict.HOLDS),
        ("The discount has a small effect", 1, Verdict.HOLDS),
        ("A discount of 0.99 is best", 1, Verdict.FAILS),
        ("cheaply than sca", 4, Verdict.DIRECTION),
        ("nearer to the users", 3, Verdict.HOLDS),
        ("Trained longer, its lead grows", 0, Verdict.FAILS),
        ("2 bits loses", -20 * math.log10(np.sinc(1 / 4)), Verdict.HOLDS),
        ("4 bits loses", -20 * math.log10(np.sinc(1 / 16)), Verdict.DIRECTION),
    ],
)
def test_a_claim_is_measured_on_the_right_cells(findings, claim, measured, verdict):
    rows = [one for one in findings if claim in one.claim]
    assert {one.verdict for one in rows} == {verdict}
    assert [one.measured for one in rows] == pytest.approx([measured] * len(rows), rel=0.01)


def test_every_claim_finds_its_cells_and_names_no_label_that_is_not_there(figures, findings):
    assert not any(math.isnan(one.measured) for one in findings)
    for name, claims in read_preset("claims", "papers")["by_figure"].items():
        for claim in (Claim(**fields) for fields in claims):
            assert {*claim.above, *claim.below} <= {*figures[name].with_undrawn.labels(claim.along)}
            causes = () if isinstance(claim.cause, str) else claim.cause
            assert set(causes) <= {*figures[name].labels("form"), *figures[name].labels("setting")}


def test_a_budget_that_does_not_converge_gives_no_verdict(figures):
    figure = figures["mmwave_agents"]
    quick = dataclasses.replace(figure, budget=figure.budget.replace(converges=False))
    found = list(judge(quick, Claim(text="", above=["TD3"], below=["DQN 4 bits"])))
    assert {one.verdict for one in found} == {Verdict.UNDECIDED}
    assert found[0].measured == pytest.approx(1.307 / 0.5)


@pytest.mark.parametrize(
    ("lead", "noise", "start", "seeds", "verdict"),
    [
        (0.5, 0.01, 0.0, 3, Verdict.HOLDS),
        (0.5, 0.15, 0.0, 6, Verdict.HOLDS),
        (0.0, 0.15, 0.0, 24, Verdict.UNDECIDED),
        (0.0, 0.15, 1.0, 3, Verdict.UNLEARNED),
        (0.5, 0.01, 1.0, 3, Verdict.HOLDS),
    ],
)
def test_seeds_double_until_it_is_decided_or_nothing_is_learned(
    tmp_path, lead, noise, start, seeds, verdict
):
    (figure,) = plan_figures("mmwave_delay", "standard", tmp_path)
    claim = Claim(text="", along="x", above=[3], below=[2], where={"series": ["TD3"]})
    cells = figure.where(form="paper, unseen draws")
    while wanted := weigh(figure, claim, cells)[1]:
        for run in wanted:
            _, agent, settings = run.experiment
            own = 1 + lead * (agent.delay == 3) + noise * (-1) ** settings.seed if agent else 4
            make_up(run, own, start)
    fixed, unseen = judge(figure, claim)
    assert (unseen.seeds, unseen.verdict) == (seeds, verdict)
    assert len(list(tmp_path.rglob(files.RESULT))) == 2 * seeds + 1
    assert ("next to nothing" in unseen.likely_cause) == bool(start)
    assert "unfinished" in fixed.likely_cause


def test_a_fixed_draw_is_the_same_for_every_power_resolution_and_method(figures):
    cells = [
        *figures["mmwave_elements"].with_undrawn.where(form="paper, fixed draws", x=20),
        *figures["mmwave_power"].where(form="paper, fixed draws", series="TD3, K = 4"),
    ]
    assert {cell.method for cell in cells} >= {"td3", "dqn", "ao", "sdr"}
    for cell in cells:
        assert [run.experiment.scenario.channel_seed for run in cell.doubled().runs] == [*range(8)]


def test_the_files_hold_every_finding(figures, findings, tmp_path):
    write_claims(tmp_path, list(figures.values()), findings)
    with (tmp_path / "claims.csv").open(encoding="utf-8") as file:
        assert [row["verdict"] for row in csv.DictReader(file)] == [f.verdict for f in findings]
    page = (tmp_path / "claims.md").read_text(encoding="utf-8")
    assert page.count("| does not hold |") == sum(f.verdict == Verdict.FAILS for f in findings)
    assert page.count(".png)") == 15
    overview = [line for line in page.partition("\n## ")[0].splitlines() if line.startswith("| [")]
    assert len(overview) == len({one.claim for one in findings})
    (row,) = (line for line in overview if "4 bits loses" in line)
    assert row.endswith("|  | 4096 elements |  |  |  |")


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("mmwave_users", {"series": "TD3; M = 60", "x": "6", "mean": 1.307 * 60 * 2}),
        ("secure_rician", {"series": "bandit", "x": "163840", "mean": 32 * 2}),
        ("uav_paths", {"series": "no surface", "seconds": "2.0", "y": 450}),
    ],
)
def test_a_plot_writes_its_numbers(figures, name, row, tmp_path):
    PLOTS[figures[name].plot](tmp_path / name, figures[name])
    assert {path.suffix for path in tmp_path.glob("[!.]*")} == {".png", ".pdf", ".csv"}
    *labels, (column, value) = row.items()
    with (tmp_path / f"{name}.csv").open(encoding="utf-8") as file:
        last = [one for one in csv.DictReader(file) if set(labels) <= one.items()][-1]
    assert float(last[column]) == pytest.approx(value)


def test_standard_has_three_seeds_and_shares_runs_and_programs(figures):
    assert len(figures) == len(preset_names("figure")) == 15
    assert not unfinished(run for figure in figures.values() for run in figure.runs)
    for figure in (one for one in figures.values() if one.plot not in ("tree", "path")):
        assert min(len(c.runs) for c in figure.cells if c.runs[0].experiment.agent) >= 3
    folders = {name: {run.folder for run in figure.runs} for name, figure in figures.items()}
    assert folders["mmwave_bits"] | folders["mmwave_agents"] < folders["mmwave_elements"]
    assert folders["secure_path"] == folders["secure_tree"] < folders["secure_rician"]
    swept = [r for n in ("discount", "decay", "delay") for r in figures[f"mmwave_{n}"].runs]
    assert len(pieces(run for run in swept if run.experiment.agent)) == len(["fixed", "unseen"])


def test_the_series_of_a_figure_can_be_told_apart_without_colour(figures):
    for figure in (one for one in figures.values() if one.plot in ("sweep", "curves")):
        looks = [method_style(cell.method, cell.variant) for cell in figure.cells]
        assert len({(x["marker"], x["fillstyle"]) for x in looks}) == len(figure.labels("series"))


@pytest.mark.parametrize(("budget", "sizes", "width"), [("quick", 2, 64), ("full", 3, 4096)])
def test_the_other_budgets_have_their_points(budget, sizes, width, tmp_path):
    (figure,) = plan_figures("uav_elements", budget, tmp_path)
    assert len(figure.labels("x")) == sizes
    assert figure.where(form="default")[0].runs[0].experiment.agent.environments == width


def test_without_cvxpy_the_other_claims_are_still_planned(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cvxpy", None)
    (figure,) = plan_figures("mmwave_elements", "standard", tmp_path)
    assert (len(figure.labels("x")), figure.undrawn) == (3, [])


def test_the_mended_form_is_the_shipped_experiment_where_it_is_run(figures, findings):
    (cell,) = figures["uav_schemes"].where(form="mended", series="DDQN")
    scenario, agent, _ = cell.runs[0].experiment
    assert (scenario.paper_reward, agent.discount, scenario.gain_at_1m_db) == ("slot", 0.7, 3)
    judged = {one.claim for one in findings if one.condition == "gain +3 dB, mended"}
    assert judged == {one.claim for one in findings if one.figure.startswith("uav")}
