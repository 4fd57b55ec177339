import gc
import os
from pathlib import Path

import jax
import jaxtyping
import pytest

import ris_jax
from ris_jax.compiling import BRIEF_FLAGS
from tests import shapes, small

WITH_SHAPES = ("physics", "surfaces", "objectives", "solvers", "scenarios", "networks", "agents")
jaxtyping.install_import_hook(
    [f"ris_jax.{one}" for one in WITH_SHAPES], f"{shapes.__name__}.checked"
)

# The suite's programs are many and short, and these CPU settings compile them three times sooner.
os.environ["XLA_FLAGS"] = f"{BRIEF_FLAGS} {os.environ.get('XLA_FLAGS', '')}"
# Subprocesses then find the programs of the process that starts them.
os.environ["JAX_NUM_CPU_DEVICES"] = "1"
jax.config.update("jax_num_cpu_devices", 1)
# Tracing makes millions of objects that live on, and the collector would keep visiting them.
gc.set_threshold(200_000, 50, 100)
LONGEST = ("command", "contracts", "moving", "pilots", "notebooks", "sum_rate", "known_optima")
LONGEST += ("sharding", "extending")


def pytest_collection_modifyitems(items):
    """Workers take whole files, so the longest go first and the last few end together."""
    rank = {name: place for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: rank.get(item.path.stem.removeprefix("test_"), len(rank)))


@pytest.fixture(scope="session", autouse=True)
def shared_compilation_cache(tmp_path_factory):
    """One cache for all workers and their subprocesses: compiling is most of the suite's time."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    folder = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(shared / "compiled"))
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"


@pytest.fixture(scope="session")
def reference_data():
    """The folder of other people's data, which has no licence and so is not in the repository."""
    beside = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("RIS_JAX_REFERENCE_DATA", beside))
    if not folder.is_dir():
        pytest.skip("the outside data is absent; set RIS_JAX_REFERENCE_DATA (docs/development.md)")
    return folder


@pytest.fixture(scope="session")
def small_run(tmp_path_factory):
    """A finished run of `tests.small`. Tests copy it before they change it."""
    return ris_jax.train(**small.keywords(), out=tmp_path_factory.mktemp("run"))


@pytest.fixture
def compilations():
    """The names of the programs compiled, or read from the cache, during the test."""
    names = []

    def listen(event, seconds, fun_name="", **_):
        if event.endswith("backend_compile_duration"):
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield names
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture(autouse=True)
def no_training_plot(monkeypatch):
    """It takes longer than a small run does. Fixtures of wider scope still draw it."""
    monkeypatch.setattr("ris_jax.report.learning_curve.plot_training", lambda *_: None)
