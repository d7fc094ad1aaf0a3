"""Start one process for each case and contender, one at a time.

Sharing a process would share thread pools, which spin against each other, and one crash or
endless loop would end the whole run.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import docc_cli
import docc_sdk
from docc_cli.benchmark.contenders import REFERENCE
from docc_cli.benchmark.records import Job, Measurement, Peaks, Row, Settings, Status, Work
from docc_cli.cases import Case
from docc_cli.errors import InputError


class ProcessError(Exception):
    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status


def run_case(
    case: Case,
    interpreters: Mapping[str, str],
    settings: Settings,
    on_start: Callable[[str], None],
) -> Row:
    """Measure a case under each contender in `interpreters`, which starts with the reference."""
    measurements: dict[str, Measurement] = {}
    with tempfile.TemporaryDirectory(prefix="docc-bench-") as name:
        scratch = Path(name)
        environment = scratch_environment(scratch)
        for contender, python in interpreters.items():
            on_start(contender)
            if contender != REFERENCE and measurements[REFERENCE].status != "ok":
                measurements[contender] = Measurement("skipped")
                continue
            reference, report = str(scratch / "reference"), str(scratch / f"{contender}.report")
            job = Job(str(case.path), case.name, contender, settings, reference, report)
            try:
                measurements[contender] = run_job("worker", job, python, environment)
            except ProcessError as error:
                measurements[contender] = Measurement(error.status, str(error))
        work = None
        if settings.roofline:
            job = Job(str(case.path), case.name, "docc", settings, "", str(scratch / "work"))
            try:
                work = run_job("work", job, interpreters.get("docc", sys.executable), environment)
            except ProcessError as error:
                work = Work(note=f"counting failed: {error}")
    return Row(str(case.path), case.name, measurements, work)


def measure_peaks(settings: Settings) -> Peaks:
    """Measure this machine, in a process that runs nothing else."""
    with tempfile.TemporaryDirectory(prefix="docc-bench-") as name:
        scratch = Path(name)
        job = Job("", "", "", settings, "", str(scratch / "peaks"))
        try:
            outcome: Peaks | str = run_job(
                "peaks", job, sys.executable, scratch_environment(scratch)
            )
        except ProcessError as error:
            outcome = str(error)
    if isinstance(outcome, str):
        raise InputError(f"cannot measure the roofline: {outcome}")
    return outcome


def scratch_environment(scratch: Path) -> dict[str, str]:
    # Links let another environment's Python import the worker without seeing our other packages.
    imports = scratch / "imports"
    imports.mkdir()
    for package in (docc_cli, docc_sdk):
        (imports / package.__name__).symlink_to(Path(str(package.__file__)).parent)
    search_path = filter(None, [str(imports), os.environ.get("PYTHONPATH")])
    return {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(search_path),
        "PYTHONSAFEPATH": "1",
        # With empty caches, every contender's first call includes a build.
        "DOCC_CACHE_DIR": str(scratch / "docc"),
        "DACE_default_build_folder": str(scratch / "dace"),
        "NUMBA_DISABLE_ERROR_MESSAGE_HIGHLIGHTING": "1",
    }


def run_job(module: str, job: Job, python: str, environment: Mapping[str, str]) -> Any:
    """What a module of this package reports when it is run on a job."""
    with subprocess.Popen(
        [python, "-m", f"docc_cli.benchmark.{module}"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=environment,
        process_group=0,
    ) as process:
        try:
            _, errors = process.communicate(pickle.dumps(job), timeout=job.settings.timeout)
        except subprocess.TimeoutExpired:
            message = f"stopped after {job.settings.timeout:g} s; --timeout allows more"
            raise ProcessError("timeout", message) from None
        finally:
            if process.returncode is None:
                # The whole group, for the worker may be waiting for a C compiler.
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    if process.returncode == 0 and Path(job.report).exists():
        return pickle.loads(Path(job.report).read_bytes())
    raise ProcessError("error", _crash(process.returncode, errors))


def _crash(code: int, errors: bytes) -> str:
    cause = f"was killed ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"
    last_line = errors.decode(errors="replace").strip().splitlines()[-1:]
    return ": ".join([f"the process {cause}", *last_line])
