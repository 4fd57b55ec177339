import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def reference_data():
    """The folder of other people's data, which has no licence and so is not in the repository."""
    beside = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("RIS_JAX_REFERENCE_DATA", beside))
    if not folder.is_dir():
        pytest.skip("the outside data is absent; set RIS_JAX_REFERENCE_DATA (docs/development.md)")
    return folder
