import csv
import fcntl
import json
import shutil
import signal
import threading
from pathlib import Path

import jax
import numpy as np
import pytest

import ris_jax
from ris_jax import InputError
from ris_jax.compiling import waiting_threads
from ris_jax.experiments import checkpoints, evaluation, loop, policies, programs, rehearsal
from ris_jax.experiments.comparison import compare
from ris_jax.experiments.config import configure
from ris_jax.experiments.keys import Stream, stream_key
from ris_jax.experiments.memory import tree_bytes
from ris_jax.experiments.methods import table_rows
from ris_jax.experiments.population import population
from ris_jax.experiments.progress import Progress
from tests import oracle, small


@pytest.fixture(scope="module")
def longer_run(tmp_path_factory):
    return ris_jax.train(**small.keywords(steps=80), out=tmp_path_factory.mktemp("longer"))


@pytest.fixture
def copied(small_run, tmp_path):
    return Path(shutil.copytree(small_run.folder, tmp_path / "run"))


def whole_state(folder):
    newest = checkpoints.saved_iterations(folder / "checkpoints")[0]
    return newest, checkpoints.read(folder / "checkpoints" / str(newest))[0]


def experiment(**changes):
    return configure(**{k: v for k, v in small.keywords(**changes).items() if k != "quiet"})


def test_results_are_the_oracle_rates_of_the_saved_designs_on_the_same_draws(small_run, tmp_path):
    with np.load(ris_jax.sample(small.SCENARIO, samples=8, out=tmp_path)) as drawn:
        links = [drawn[name] for name in ("direct", "bs_ris", "ris_user")]
    solution = small_run.solution()
    for name, entry in small_run.methods.items():
        designs = zip(solution[f"{name}_precoder"], solution[f"{name}_reflection"], strict=True)
        rates = [
            oracle.sum_rate([link[i] for link in links], *design, 10**-11.5)
            for i, design in enumerate(designs)
        ]
        # 2.3646 is Student's 97.5% point for 7 degrees of freedom.
        limits = np.mean(rates) + np.array([-1, 1]) * 2.3646 * np.std(rates, ddof=1) / 8**0.5
        assert [entry["mean"], *entry["ci95"]] == pytest.approx([np.mean(rates), *limits], 1e-3)
    assert small_run.methods["td3"]["per_seed"] == [pytest.approx(small_run.methods["td3"]["mean"])]
    assert (small_run.summary["format"], small_run.summary["unit"]) == (2, "bit/s/Hz")


def test_the_curve_is_the_greedy_policy_on_draws_apart_from_training_and_test(small_run):
    scenario, agent, _ = chosen = experiment()
    with (small_run.folder / "learning_curve.csv").open() as file:
        curve = {int(row["step"]): float(row["mean"]) for row in csv.DictReader(file)}
    validation, test = (
        evaluation.load_chunk(scenario, stream_key(0, stream), np.arange(8))
        for stream in (Stream.VALIDATION, Stream.TEST)
    )
    weights = jax.tree.map(lambda x: x[0], policies.load_weights(small_run.folder, chosen))
    designs = evaluation.design(
        evaluation.policy_method(type(agent).act, agent, weights), scenario, validation
    )
    greedy = evaluation.score(scenario, validation, designs)["weighted_sum_rate"].mean()
    assert list(curve) == [0, 20, 40]
    assert curve[small_run.summary["training"]["selected_steps"][0]] == max(curve.values())
    assert max(curve.values()) == pytest.approx(float(greedy), rel=1e-5)
    stored = whole_state(small_run.folder)[1]
    (trained_on,) = (array[0] for array in stored.values() if array.shape == (1, 4, 2, 4, 3))
    draws = np.concatenate([trained_on, validation.problems.true.bs_ris, test.problems.true.bs_ris])
    assert len(np.unique(draws[:, 0, 0, 0])) == 4 + 8 + 8


def test_more_steps_continue_a_run_bit_for_bit(copied, longer_run, compilations):
    ris_jax.train(**small.keywords(steps=80), out=copied)
    small.assert_same(whole_state(copied), whole_state(longer_run.folder))
    small.assert_same(small.weights(copied), small.weights(longer_run.folder))
    assert "jit(train_chunk)" not in compilations


def test_a_finished_run_does_no_work(copied, small_run):
    before = (copied / "policy.npz").stat().st_mtime_ns
    assert ris_jax.train(**small.keywords(), out=copied).summary == small_run.summary
    assert (copied / "policy.npz").stat().st_mtime_ns == before


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"bits": 2}, "bits was continuous, now 2"), ({"steps": 20}, "already reached step 40")],
)
def test_another_config_is_refused_and_nothing_is_lost(copied, small_run, changes, message):
    with pytest.raises(InputError, match=message):
        ris_jax.train(**small.keywords(**changes), out=copied)
    for name in ("config.json", "result.json"):
        assert (copied / name).read_bytes() == (small_run.folder / name).read_bytes()


def test_two_writers_never_share_a_folder(copied):
    with (copied / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with pytest.raises(InputError, match="another process"):
            ris_jax.train(**small.keywords(steps=80), out=copied)


def test_ctrl_c_saves_before_it_interrupts(longer_run, tmp_path, monkeypatch):
    def interrupt_at_20(self, message):
        if message.split()[:2] == ["step", "20"]:
            signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr(Progress, "say", interrupt_at_20)
        with pytest.raises(KeyboardInterrupt):
            ris_jax.train(**small.keywords(steps=80), out=tmp_path)
    assert whole_state(tmp_path)[0] == 5
    ris_jax.train(**small.keywords(steps=80), out=tmp_path)
    small.assert_same(whole_state(tmp_path), whole_state(longer_run.folder))


def with_one_byte_changed(stored):
    middle = len(stored) // 2
    return stored[:middle] + bytes([stored[middle] ^ 1]) + stored[middle + 1 :]


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*", lambda stored: stored[:20]),
        ("d/*", with_one_byte_changed),
        ("notes/metadata", lambda stored: stored.replace(b'"checksum": ', b'"checksum": -')),
    ],
    ids=["truncated", "one byte changed", "another checksum"],
)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(
    copied, longer_run, capsys, pattern, damage
):
    for path in filter(Path.is_file, (copied / "checkpoints" / "10").rglob(pattern)):
        path.write_bytes(damage(path.read_bytes()))
    ris_jax.train(**small.keywords(steps=80), out=copied)
    assert "is damaged" in capsys.readouterr().err
    small.assert_same(whole_state(copied), whole_state(longer_run.folder))


def test_what_a_killed_save_left_goes_without_a_warning(tmp_path, caplog):
    for name in ("3.orbax-checkpoint-tmp", "4.orbax-checkpoint-tmp", "1.old"):
        (tmp_path / name / "state").mkdir(parents=True)
    checkpoints.save(tmp_path, 3, {"weights": np.ones((1, 2))}, 1, {})
    assert [path.name for path in tmp_path.iterdir()] == ["3"]
    assert not caplog.text


def test_a_write_that_fails_loses_no_checkpoint(copied):
    resource = pytest.importorskip("resource")
    before, limits = whole_state(copied), resource.getrlimit(resource.RLIMIT_FSIZE)
    arrays = {"large": np.random.default_rng(0).random((1, 10**6))}
    # Python ignores SIGXFSZ, so a write past the limit fails as one to a full disk does.
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, limits[1]))
    try:
        with pytest.raises(InputError, match="cannot write a checkpoint"):
            checkpoints.save(copied / "checkpoints", 11, arrays, 1, {})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert checkpoints.saved_iterations(copied / "checkpoints") == [10, 9]
    small.assert_same(whole_state(copied), before)


def test_divergence_stops_the_run_and_keeps_the_last_good_checkpoint(tmp_path):
    with pytest.raises(InputError, match="training diverged: seed 0"):
        ris_jax.train(**small.keywords(agent={"learning_rate": 1e30}), out=tmp_path)
    assert all(np.isfinite(array).all() for array in whole_state(tmp_path)[1].values())
    assert not (tmp_path / "result.json").exists()


def test_a_replay_that_cannot_fit_is_refused_before_allocation(tmp_path, compilations):
    with pytest.raises(InputError, match=r"GiB.*agent\.replay_size"):
        ris_jax.train(**small.keywords(agent={"replay_size": 2**30}, seeds=64), out=tmp_path)
    assert not compilations


def test_a_chunk_moves_nothing_from_or_to_the_host(tmp_path):
    run = loop._Run([experiment()], tmp_path, Progress(quiet=True))
    with waiting_threads() as threads:
        run.start(threads)[1].result()
    run.advance(1)
    with jax.transfer_guard("disallow"):
        run.advance(3)
    assert np.count_nonzero(run.states.replay.reward) == 16


def test_evaluate_repeats_the_result_and_changes_only_what_is_given(small_run, tmp_path):
    same = ris_jax.evaluate(small_run.folder, out=tmp_path / "same")
    louder = ris_jax.evaluate(small_run.folder, {"power_dbm": 70}, out=tmp_path / "louder")
    assert same.methods["td3"]["mean"] == small_run.methods["td3"]["mean"]
    assert louder.methods["td3"]["mean"] > same.methods["td3"]["mean"]
    assert louder.summary["config"]["scenario"] == same.summary["config"]["scenario"] | {
        "power_dbm": 70
    }


def test_a_later_format_is_refused(copied):
    saved = json.loads((copied / "config.json").read_text())
    (copied / "config.json").write_text(json.dumps(saved | {"format": 3}))
    with pytest.raises(InputError, match="has format 3"):
        ris_jax.evaluate(copied)


def test_the_gpu_preset_keeps_the_updates_and_widens_each():
    narrow, wide = configure(), configure(preset="gpu")
    assert wide.agent.environments == 4096
    assert loop.last_iteration(wide) == pytest.approx(loop.last_iteration(narrow), abs=1)
    assert wide.agent.batch_size / 4096 == narrow.agent.batch_size / narrow.agent.environments
    assert configure(agent={"batch_size": 7}, preset="gpu").agent.batch_size == 7


def test_the_gpu_preset_leaves_room_on_a_card_of_16_gb():
    wide = configure({"formulation": "paper"}, "dqn", bits=2, preset="gpu")
    state = programs.initialise.jitted.eval_shape(*population([wide]))
    assert tree_bytes(state) < 5e9
    assert wide.agent.replay_size >= wide.scenario.episode_steps * wide.agent.environments


def test_scoring_finds_the_programs_that_were_compiled_beside_training(small_run, compilations):
    scenario, agent, _ = chosen = experiment(samples=5)
    seeds = np.uint32(chosen.seed_numbers)
    _, best = programs.initialise(agent, scenario, seeds)
    shapes = programs.finish.compiled(agent, scenario, best.weights, seeds).out_info
    rehearsal.rehearse(chosen, shapes, threading.Event())
    assert compilations.count("jit(design)") == 2
    compilations.clear()
    weights = policies.load_weights(small_run.folder, chosen)
    compare(scenario, table_rows(chosen, weights), chosen.test_key, 5)
    assert "jit(design)" not in compilations


def test_a_lean_run_gives_the_same_result_with_no_plots_or_checkpoints(small_run, tmp_path):
    lean = ris_jax.train(**small.keywords(lean=True), out=tmp_path)
    small.assert_same(lean.scores(), small_run.scores())
    assert lean.scores()["td3_weighted_sum_rate"].mean() == pytest.approx(
        lean.methods["td3"]["mean"]
    )
    assert not [*tmp_path.glob("*.png"), *tmp_path.glob("checkpoints")]
