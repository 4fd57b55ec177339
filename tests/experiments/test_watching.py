import csv

import jax
import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

import ris_jax
from ris_jax.agents.base import Noted
from ris_jax.agents.dqn import DQN
from tests import probes, small


def table(path):
    with path.open(encoding="utf-8") as file:
        return [{name: float(cell) for name, cell in row.items()} for row in csv.DictReader(file)]


def events(folder):
    (path,) = folder.iterdir()
    data = path.read_bytes()
    while data:
        length = int.from_bytes(data[:8], "little")
        yield Event.FromString(data[12 : 12 + length])
        data = data[16 + length :]


def test_the_callback_the_table_and_tensorboard_agree_as_the_run_goes(small_run, tmp_path):
    told, grown = {}, []

    def callback(step, values):
        told[step] = values
        grown.append(len(table(tmp_path / "learning_curve.csv")))

    ris_jax.train(**small.keywords(), out=tmp_path, lean=True, tensorboard=True, callback=callback)
    assert grown[0] == 1
    rows = table(tmp_path / "training.csv")
    np.testing.assert_equal(rows, table(small_run.folder / "training.csv"))
    assert (small_run.folder / "training.png").exists()
    assert [row["step"] for row in rows] == list(range(4, 41, 4))
    assert [row["exploration"] for row in rows] == pytest.approx(0.6 - 0.006 * np.arange(10))
    assert np.isnan(rows[0]["critic_loss"])
    assert rows[1]["critic_loss"] == told[8]["critic_loss"] > 0
    assert told[40]["validation"] == table(tmp_path / "learning_curve.csv")[-1]["mean"]
    board = {
        (event.step, value.tag): value.simple_value
        for event in events(tmp_path / "tensorboard")
        for value in event.summary.value
    }
    assert board == pytest.approx({(step, k): v for step in told for k, v in told[step].items()})


def test_a_continued_run_has_the_whole_log(small_run, tmp_path):
    for steps in (24, 40):
        ris_jax.train(**small.keywords(steps=steps), out=tmp_path)
    np.testing.assert_equal(*(table(one / "training.csv") for one in (tmp_path, small_run.folder)))


def test_notes_are_the_known_values_of_a_probe():
    agent = DQN(hidden=(8,), environments=4, batch_size=16, warmup_steps=0, learning_rate=0.02)
    env = probes.single_reward(True)

    def run(key):
        state = agent.train_chunk(agent.init(key, env, None), 0, 400, env, None)
        return agent.train_chunk(Noted(state, agent.note()), 400, 480, env, None).notes

    sums, counts = jax.jit(run)(jax.random.key(0))
    means = dict(zip(agent.noted, (sums / counts).tolist(), strict=True))
    assert (means["reward"], counts.max()) == (1, 80)
    assert means["q_value"] == pytest.approx(1, abs=0.02)
    assert max(means["critic_loss"], means["critic_gradient_norm"] ** 2) < 1e-3


def test_only_training_can_be_watched():
    with pytest.raises(ris_jax.InputError, match="apply only to train"):
        ris_jax.solve(callback=print)
