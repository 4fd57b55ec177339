"""Hydra's submitit launchers, made to wait for every job and to answer Ctrl-C."""

import abc
import itertools
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import Any, override

from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.core.utils import JobReturn, JobStatus
from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf
from hydra_plugins.hydra_submitit_launcher.submitit_launcher import BaseSubmititLauncher

from ris_jax.cores import core_count, take_share
from ris_jax.experiments.signals import HeldSignals
from ris_jax.fields import Count, InputError, checked

POLL_SECONDS = 0.2
USUAL_MAX_ARRAY_SIZE = 1001
VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"

type Call = tuple[Any, ...]
"""The arguments of one job."""


def register() -> None:
    """Let Hydra find both."""
    for launcher in (Local, Slurm):
        Plugins.instance().register(launcher)


class _Launcher(BaseSubmititLauncher):
    @override
    def launch(
        self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int
    ) -> list[JobReturn]:
        calls = [
            (list(overrides), "hydra.sweep.dir", number, str(number), Singleton.get_state())
            for number, overrides in enumerate(job_overrides, initial_job_idx)
        ]
        with HeldSignals() as signals:
            jobs = self.run_all(calls, signals)
        return [_returned(job, call[0]) for job, call in zip(jobs, calls, strict=False)]

    @abc.abstractmethod
    def run_all(self, calls: list[Call], signals: HeldSignals) -> list[Any]:
        """The submitit jobs, once they have all ended or a signal is waiting."""

    def executor(self, **changes: Any) -> Any:
        """With the settings under ``hydra.launcher``."""
        import submitit

        params = self.params | changes
        folder, common = params.pop("submitit_folder"), BaseQueueConf.__dataclass_fields__
        named = {k if k in common else f"{self._EXECUTOR}_{k}": v for k, v in params.items()}
        first = [name for name in named if name.endswith(("_max_num_timeout", "_python"))]
        executor = submitit.AutoExecutor(folder, self._EXECUTOR, **{k: named.pop(k) for k in first})
        executor.update_parameters(**named)
        return executor


class Local(_Launcher):
    """A few jobs at a time, each on cores of its own. On a signal they save and stop."""

    _EXECUTOR = "local"

    @override
    def run_all(self, calls: list[Call], signals: HeldSignals) -> list[Any]:
        assert self.config
        most = checked("cluster.parallel_jobs", self.config.cluster.parallel_jobs, Count | None)
        self.slots, self.visible = (
            min(most or core_count(), len(calls)),
            os.environ.get(VISIBLE_GPUS),
        )
        executor, jobs, running = self.executor(), list[Any](), dict[int, Any]()
        while running or (len(jobs) < len(calls) and not signals.waiting):
            free = sorted(set(range(self.slots)) - set(running))
            if signals.waiting:
                for job in running.values():
                    os.kill(int(job.job_id), signal.SIGTERM)
            elif free and len(jobs) < len(calls):
                self.slot = free[0]
                # On Ctrl-C submitit's own process would kill the job a second later.
                before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
                try:
                    running[self.slot] = executor.submit(self, *calls[len(jobs)])
                finally:
                    signal.pthread_sigmask(signal.SIG_SETMASK, before)
                jobs.append(running[self.slot])
                continue
            time.sleep(POLL_SECONDS)
            running = {slot: job for slot, job in running.items() if not job.done()}
        return jobs

    @override
    def __call__(self, *call: Any, **named: Any) -> JobReturn:
        # Submitit ignores SIGTERM, as suits Slurm, and numbers the GPUs from 0.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if self.visible is not None:
            os.environ[VISIBLE_GPUS] = ",".join(
                self.visible.split(",")[: self.params["gpus_per_node"]]
            )
        take_share(self.slot, self.slots)
        return super().__call__(*call, **named)


class Slurm(_Launcher):
    """As few arrays as Slurm allows. They outlive the command."""

    _EXECUTOR = "slurm"

    @override
    def run_all(self, calls: list[Call], signals: HeldSignals) -> list[Any]:
        from submitit.core.utils import FailedJobError

        arrays = list(itertools.batched(calls, _max_array_size()))
        at_once = max(self.params["array_parallelism"] // len(arrays), 1)
        changes: dict[str, Any] = {"array_parallelism": at_once}
        if cpus := self.params["cpus_per_task"]:
            # From Slurm 22.05, srun does not take this from sbatch.
            changes["srun_args"] = [f"--cpus-per-task={cpus}", *(self.params["srun_args"] or ())]
        executor, jobs, ids = self.executor(**changes), [], []
        for array in arrays:
            try:
                jobs += executor.map_array(self, *zip(*array, strict=True))
            except FailedJobError as error:
                raise InputError(
                    f"Slurm refused the jobs: {' '.join(str(error).split())}"
                ) from None
            ids.append(jobs[-1].job_id.partition("_")[0])
            print(f"submitted {len(array)} job(s) as Slurm job {ids[-1]}", file=sys.stderr)
        waiting = jobs
        while waiting and not signals.waiting:
            time.sleep(5 * POLL_SECONDS)
            waiting = [job for job in waiting if not job.done()]
        if waiting:
            print(f"the jobs go on; to stop them: scancel {' '.join(ids)}", file=sys.stderr)
        return jobs


def _max_array_size() -> int:
    try:
        shown = subprocess.run(
            ["scontrol", "show", "config"], capture_output=True, text=True
        ).stdout
    except OSError:
        shown = ""
    found = re.search(r"^MaxArraySize\s*=\s*(\d+)", shown, re.MULTILINE)
    return max(int(found[1]), 1) if found else USUAL_MAX_ARRAY_SIZE


def _returned(job: Any, overrides: list[str]) -> JobReturn:
    """A job that died is one more failure, and ends nobody's wait."""
    from submitit.core.utils import UncompletedJobError

    try:
        return job.results()[0]
    except UncompletedJobError:
        failure = JobReturn(overrides=overrides, status=JobStatus.FAILED)
        message = f"job {job.job_id} ended without a result; its log is {job.paths.stderr}"
        print(message, file=sys.stderr)
        failure.return_value = InputError(message)
        return failure
