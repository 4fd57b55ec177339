import os
import re
import subprocess
import sys
from pathlib import Path

import ris_jax
from tests import small


def test_the_how_to_trains_the_same_agent_from_python_and_from_the_command(tmp_path):
    page = (Path(__file__).parents[1] / "docs" / "extending.md").read_text(encoding="utf-8")
    *files, command = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    for text in files:
        path = tmp_path / text.splitlines()[0].removeprefix("# ")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = f"python experiment.py && {command}"
    subprocess.run(["sh", "-c", script], cwd=tmp_path, env=os.environ | path, check=True)
    small.assert_same(small.weights(tmp_path / "a"), small.weights(tmp_path / "b"))
    result = ris_jax.load_result(tmp_path / "b")
    assert result.summary["config"]["scenario"]["name"] == "rayleigh"
    assert result.methods["dqn"]["mean"] > result.methods["no_ris"]["mean"]
