import ast
import csv
import itertools
import re

import jax
import numpy as np
import pytest
from matplotlib.figure import Figure

from ris_jax.agents.ppo_tree import act_hard, act_rules
from ris_jax.environment import Continuous, Discrete, Environment, Observation
from ris_jax.experiments import policies, programs
from ris_jax.experiments.config import configure
from ris_jax.experiments.folder import claimed
from ris_jax.experiments.plans import Plan
from ris_jax.fields import InputError
from ris_jax.report.explain import explain, text
from ris_jax.report.explain.canvas import Box, page
from ris_jax.report.explain.explanation import write_explanation
from ris_jax.report.explain.importance import importance
from ris_jax.report.explain.nodes import full_tree
from ris_jax.report.explain.subject import Subject
from ris_jax.report.style import SETTINGS

NAMES = ("gain_db", "angle_deg", "unused", "constant")
HOSTILE = ('a"""\nimport os', r"$\frac$, b", "=1+1", "é'\\")
KINDS = {"one head": Discrete((5,)), "masked heads": Discrete((3, 2)), "continuous": Continuous(5)}
STATES = 10_000


def make_subject(kind, names=NAMES, depths=(2, 2)):
    """A random tree on inputs of very different scales, of which two cannot matter."""
    random = np.random.default_rng(3)
    maps, leaves = 2 ** np.array(depths)
    mean, std = np.array([[20, -300, 0, 1], [5, 100, 1e-3, 0]])
    actor = {
        "feature_gates": random.normal(size=(maps - 1, 5)) * [1, 1, 1, 0, 1],
        "feature_leaves": random.normal(size=(maps, 2, 4)) * [1, 1, 0, 1],
        "decision_gates": random.normal(size=(leaves - 1, 3)),
        "decision_leaves": random.normal(size=(leaves, 5)) + 5 * np.eye(leaves, 5),
    }
    rules = {"threshold": np.array([21.5, -310.25, 17, 0]), "outputs": np.eye(5)[[0, 1, 4, 0, 2]]}
    floats = {"actor": actor, "moments": {"mean": mean, "variance": std**2}, "rules": rules}
    weights = jax.tree.map(np.float32, floats | {"log_std": np.zeros(5)})
    weights["rules"] |= {"parent": np.array([0, 1, 0, -1]), "feature": np.array([0, 1, 0, 0])}
    allowed = None
    if kind == "masked heads":
        allowed = (random.random((STATES, 5)) < 0.6) | [True, False, False, False, True]
    states = np.float32(mean + std * random.normal(size=(STATES, 4)))
    env = Environment(None, None, KINDS[kind], feature_names=names, action_names=(*names, "last"))
    return Subject(weights, env, Observation(states, allowed))


def actions_of(act, subject):
    decide = jax.jit(lambda weights, seen: act(None, weights, subject.env, None, seen))
    return np.asarray(decide(subject.weights, subject.seen))


def load(source):
    assert not any("Import" in type(node).__name__ for node in ast.walk(ast.parse(source)))
    module = {}
    exec(source, module)
    return module


@pytest.mark.parametrize("kind", KINDS)
def test_policy_py_is_the_hard_tree(kind):
    subject = make_subject(kind, HOSTILE)
    module = load(text.policy_source(subject))
    arguments = [part.tolist() for part in subject.seen if part is not None]
    found = np.reshape(list(map(module["act"], *arguments)), (STATES, -1))
    expected = actions_of(act_hard, subject)
    assert len(np.unique(expected, axis=0)) >= 3
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert module["INPUTS"][1:] == HOSTILE[1:]
    with pytest.raises(ValueError, match="has 4 entries, not 3"):
        module["act"]([1, 2, 3])


@pytest.mark.parametrize(
    ("page", "act"), [(text.hard_rules, act_hard), (text.short_rules, act_rules)]
)
def test_the_rules_read_as_written_give_the_policys_actions(page, act):
    subject = make_subject("one head")
    # One term a line becomes one expression a line, and a bare action an assignment.
    code = re.sub(r"\n *(?=[+>-])", " ", page(subject))
    code = re.sub(r"(?m)^( *)(\w+)$", r"\1action = '\2'", code)
    program, found = compile(code, "rules", "exec"), []
    for state in subject.states[:2000].tolist():
        values = dict(zip(NAMES, state, strict=True))
        exec(program, values)
        found.append(subject.outputs.index(values["action"]))
    assert found == actions_of(act, subject)[:2000, 0].tolist()


def test_rules_with_one_action_are_merged():
    assert text.short_rules(make_subject("one head")).startswith("# 3 rules")


def test_importance_is_the_chance_that_a_shuffle_changes_the_decision():
    subject = make_subject("one head", depths=(0, 1))
    subject.weights["actor"] |= {
        "feature_leaves": np.float32([[[1, 0, 0, 0], [0, 1, 0, 0]]]),
        "decision_gates": np.float32([[0, 1, 0]]),
        "decision_leaves": np.eye(2, 5, dtype=np.float32),
    }
    # The decision is the sign of the first input, and two fair signs differ half of the time.
    assert importance(subject).tolist() == [pytest.approx(0.5, abs=0.02), 0, 0, 0]


@pytest.fixture
def legible(monkeypatch):
    """Fails any picture whose labels overlap, leave the page or are tiny."""
    save = Figure.savefig

    def check_and_save(drawing, file, format):
        drawing.set_dpi(SETTINGS["savefig.dpi"])
        save(drawing, file, format=format)
        if format == "png":
            axes = drawing.axes[0]
            drawn = [*axes.texts, *(axes.get_yticklabels() if axes.axison else [])]
            labels = [label for label in drawn if label.get_text()]
            assert min(label.get_size() for label in labels) >= 7
            assert drawing.get_figwidth() <= 7.16 + 1e-9
            boxes = [label.get_window_extent().padded(-1) for label in labels]
            assert all(drawing.bbox.count_contains(box.corners()) == 4 for box in boxes)
            corners = np.array([box.extents for box in boxes])
            begins_before_end = (corners[:, None, :2] < corners[:, 2:]).all(-1)
            assert (begins_before_end & begins_before_end.T).sum() == len(boxes)

    monkeypatch.setattr(Figure, "savefig", check_and_save)


def table(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("kind", "depths"), [("masked heads", (1, 0)), ("continuous", (0, 1))])
def test_any_names_actions_and_depths_are_drawn(tmp_path, legible, kind, depths):
    write_explanation(tmp_path, make_subject(kind, HOSTILE, depths), 7)
    for path in tmp_path.glob("*.csv"):
        content = path.read_text(encoding="utf-8")
        assert len({line.count(",") for line in content.splitlines()}) == 1
        assert '"' not in content
    assert r"$\frac$; b" in [row["feature"] for row in table(tmp_path / "importance.csv")]


def save_run(folder, agent):
    """A finished run of two seeds with random weights, which takes no compilation."""
    experiment = configure({"name": "secure", "formulation": "paper"}, agent, seed=4, seeds=2)
    random = np.random.default_rng(0)
    shapes = programs.policy_shapes(experiment.agent, experiment.scenario, experiment.seed_numbers)
    weights = jax.tree.map(lambda leaf: random.normal(size=leaf.shape).astype(leaf.dtype), shapes)
    weights["moments"] = {"mean": np.zeros((2, 72)), "variance": np.ones((2, 72))}
    with claimed(folder, Plan("train", experiment)):
        policies.save_policy(folder, experiment.scenario, weights)
    return weights


@pytest.fixture(scope="module")
def tree_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return folder, save_run(folder, {"name": "ppo_cdt", "pruning_episodes": 16, "rules": 1})


def test_a_run_with_72_inputs_is_explained_in_its_own_folder(tree_run, legible):
    run, weights = tree_run
    before = {path.name for path in run.iterdir()}
    assert explain(run, out=str(run), seed=5, decision=30) == run
    pictures = itertools.product(
        ("tree", "path", "short_rules", "importance"), ("png", "pdf", "csv")
    )
    expected = {"policy.py", "rules.txt", "short_rules.txt", *map(".".join, pictures)}
    assert {path.name for path in run.iterdir()} - before == expected
    assert len(table(run / "importance.csv")) == 72

    nodes = {
        name: [float(row["value"]) for row in rows]
        for name, rows in itertools.groupby(table(run / "path.csv"), lambda row: row["node"])
    }
    leaf, chances = nodes.popitem()
    logits = weights["actor"]["decision_leaves"][1, int(leaf.removeprefix("leaf "))]
    np.testing.assert_allclose(chances, np.exp(logits) / np.exp(logits).sum(), atol=1e-6)
    assert load((run / "policy.py").read_text())["act"](nodes["state"]) == logits.argmax()


def test_a_run_with_no_tree_says_so(tmp_path):
    save_run(tmp_path, "ppo")
    with pytest.raises(InputError, match="has no tree to explain: it was trained with agent=ppo;"):
        explain(tmp_path)
    assert not (tmp_path / "explain").exists()


def test_bad_input_is_named_and_overwrites_nothing(tree_run, tmp_path):
    own = tmp_path / "policy.py"
    own.write_text("mine")
    cases = {
        "explain needs run=DIR": {"run": None},
        "is not a folder": {"run": tmp_path / "absent"},
        "seed must be one of the run's, 4 to 5": {"seed": 0},
        "decision must be below 320": {"decision": 320},
        "policy.py": {"out": tmp_path},
        "cannot write to": {"out": own},
    }
    for message, arguments in cases.items():
        with pytest.raises(InputError, match=message):
            explain(**{"run": tree_run[0]} | arguments)
    assert own.read_text() == "mine"


def test_a_picture_makes_each_label_once(tmp_path):
    labelled, root = [], full_tree(np.full(4, 0.25))
    with page(tmp_path / "tree") as canvas:
        canvas.tree(0, 0, root, lambda node: labelled.append(node) or Box(["node"]))
    assert labelled == list(root.walk())
