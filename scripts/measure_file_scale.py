"""Time per draw and peak memory of `ao` on files of 10,000 and 100,000 default mmWave draws.

Usage: python scripts/measure_file_scale.py    (Linux; it needs 4 GB of temporary disk space)
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import ris_jax

COMMAND = str(Path(sys.executable).with_name("ris-jax"))

if __name__ == "__main__":
    for draws in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as scratch:
            subprocess.run([COMMAND, "sample", f"samples={draws}", f"out={scratch}"], check=True)
            path, out = Path(scratch, "channels.npz"), Path(scratch, "solved")
            levels = ["scenario.power_dbm=30", "scenario.noise_dbm=-85"]
            arguments = ["scenario=file", f"scenario.path={path}", *levels, "methods=[ao]"]
            job = subprocess.Popen([COMMAND, "solve", *arguments, f"out={out}"])
            peak_gb, file_gb = (
                os.wait4(job.pid, 0)[2].ru_maxrss * 1024e-9,
                path.stat().st_size / 1e9,
            )
            seconds = ris_jax.load_result(out).methods["ao"]["seconds_per_sample"]
            print(
                f"{draws:,} draws: {1e3 * seconds:.3f} ms each; the file is {file_gb:.2f} GB, "
                f"and memory peaks {peak_gb - file_gb:.2f} GB above that"
            )
