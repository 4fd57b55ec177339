"""No command replaces or deletes a file that it did not write, and none loses finished work."""

import errno
import fcntl
import shutil
import signal

import pytest

import ris_jax
from ris_jax import InputError
from ris_jax.experiments import checkpoints, comparison, evaluation, memory
from ris_jax.experiments.config import configure
from ris_jax.report.explain import explanation
from ris_jax.scenarios.downlink.regimes import Known
from tests import small

SOLVE = {"scenario": small.SCENARIO, "samples": 8, "methods": ["random_zf"], "quiet": True}
CALLS = {
    "sample": lambda run, out: ris_jax.sample(small.SCENARIO, samples=8, mat=True, out=out),
    "solve": lambda run, out: ris_jax.solve(**SOLVE, mat=True, out=out),
    "train": lambda run, out: ris_jax.train(**small.keywords(), out=out),
    "uav": lambda run, out: ris_jax.solve("uav", out=out),
    "report": lambda run, out: ris_jax.write_report(run.folder, out=out),
    "explain": lambda run, out: explanation._prepare(out),
    "figure": lambda run, out: ris_jax.figure("mmwave_delay", out=out),
}


@pytest.mark.parametrize(
    ("call", "name"),
    [
        ("sample", "channels.mat"),
        ("solve", "solution.mat"),
        ("solve", "result.json"),
        ("train", "learning_curve.png"),
        ("uav", "flight_above.png"),
        ("report", "results.tex"),
        ("report", "results.md"),
        ("explain", "rules.txt"),
        ("explain", "tree.png"),
        ("figure", "mmwave_delay.csv"),
    ],
)
def test_a_users_file_of_the_same_name_stops_the_command(call, name, small_run, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"already holds a {name}"):
        CALLS[call](small_run, tmp_path)
    assert [path.name for path in tmp_path.glob("[!.]*")] == [name]
    assert (tmp_path / name).read_text() == "mine"


def test_a_users_other_files_outlive_repeats_overwriting_and_lean(tmp_path):
    names = ["error.txt", "solution.mat", ".lock", "checkpoints/notes.txt"]
    for name in names[:3]:
        (tmp_path / name).write_text("mine")
    ris_jax.train(**small.keywords(), out=tmp_path)
    (tmp_path / names[3]).write_text("mine")
    assert (
        ris_jax.train(**small.keywords(steps=20), out=tmp_path, overwrite=True).summary["config"][
            "steps"
        ]
        == 20
    )
    ris_jax.train(**small.keywords(lean=True), out=tmp_path)
    assert [(tmp_path / name).read_text() for name in names] == ["mine"] * 4
    assert not [*tmp_path.glob("learning_curve*.p??"), *tmp_path.glob("*_test.csv")]
    assert not checkpoints.saved_iterations(tmp_path / "checkpoints")
    assert not ris_jax.gather(tmp_path).problems


def test_a_report_replaces_its_own_files_until_one_is_edited(small_run, tmp_path):
    for _ in range(2):
        ris_jax.write_report(small_run.folder, out=tmp_path)
    (tmp_path / "results.tex").write_text("polished")
    with pytest.raises(InputError, match="changed since"):
        ris_jax.write_report(small_run.folder, out=tmp_path)


def test_a_finished_lean_run_is_not_replaced_by_a_shorter_one(tmp_path):
    first = ris_jax.train(**small.keywords(lean=True), out=tmp_path)
    with pytest.raises(InputError, match="already reached step 40"):
        ris_jax.train(**small.keywords(lean=True, steps=20), out=tmp_path)
    assert ris_jax.load_result(tmp_path).summary == first.summary


def test_overwrite_never_takes_the_folder_of_another_command(small_run, tmp_path):
    folder = shutil.copytree(small_run.folder, tmp_path / "run")
    with pytest.raises(InputError, match="holds a train run"):
        ris_jax.evaluate(folder, out=folder, overwrite=True)


def test_a_file_system_without_flock_is_named(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    with pytest.raises(InputError, match="supports flock"):
        ris_jax.solve(**SOLVE, out=tmp_path)


def test_any_failure_of_orbax_is_a_message(tmp_path, monkeypatch):
    def fail(*_):
        raise RuntimeError("quota")

    monkeypatch.setattr("orbax.checkpoint.Checkpointer.save", fail)
    with pytest.raises(InputError, match=r"cannot write a checkpoint.*quota"):
        ris_jax.train(**small.keywords(), out=tmp_path)


def test_interrupted_scoring_goes_on_from_where_it_was(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Known, "chunk_draws", 8)
    settings, scored = SOLVE | {"samples": 32, "quiet": False}, []
    whole = ris_jax.solve(**settings, out=tmp_path / "whole")

    def counted(*arguments):
        scored.append(None)
        if len(scored) == 3:
            signal.raise_signal(signal.SIGINT)
        return evaluation.score(*arguments)

    monkeypatch.setattr(comparison, "score", counted)
    with pytest.raises(KeyboardInterrupt):
        ris_jax.solve(**settings, out=tmp_path / "cut")
    resumed = ris_jax.solve(**settings, out=tmp_path / "cut")
    assert "resuming at draw 16" in capsys.readouterr().err
    assert len(scored) == 3 + 2
    small.assert_same((resumed.scores(), resumed.solution()), (whole.scores(), whole.solution()))
    assert not (tmp_path / "cut" / ".scoring").exists()


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("0::/job/step", "job/memory.max"),
        ("4:memory:/job/step", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_the_memory_check_heeds_a_cgroup_above_this_one(line, file, tmp_path, monkeypatch):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"{2**30}\n")
    (tmp_path / "own").write_text(f"{line}\n")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    with pytest.raises(InputError, match=r"room for 0\.5"):
        memory.require_room(2**30, "it needs", "")


def test_a_gpus_state_must_also_fit_the_host_that_saves_it(monkeypatch):
    class Large:
        def memory_stats(self):
            return {"bytes_limit": 80 * 2**30}

    monkeypatch.setattr(memory.jax, "local_devices", lambda: [Large()])
    monkeypatch.setattr(memory, "host_bytes", lambda: 16 * 2**30)
    memory.require_room(15 * 2**30, "it needs", "", devices=1)
    with pytest.raises(InputError, match=r"a save on the host has room for 16\.0"):
        memory.require_room(40 * 2**30, "it needs", "", devices=1)


@pytest.mark.parametrize("scenario", [{"elements": 6000}, {"name": "secure", "elements": 1024}])
def test_more_solutions_than_memory_holds_are_refused_at_once(scenario, tmp_path, compilations):
    assert configure(scenario, learns=False, samples=10**7)
    with pytest.raises(InputError, match=r"the solutions need .* GiB"):
        ris_jax.solve(scenario, samples=10**7, out=tmp_path / "out")
    assert not compilations
