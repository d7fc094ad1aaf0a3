"""Timing models beside ONNX Runtime or PyTorch, each in a process of its own."""

import pickle
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from rich.console import Console

from docc_cli.benchmark.contenders import MODEL_CONTENDERS
from docc_cli.benchmark.records import Job, Measurement, Row, Settings
from docc_cli.benchmark.runner import ProcessError, run_job, scratch_environment
from docc_cli.benchmark.summary import speedup
from docc_cli.models import Model
from docc_cli.output import amount, duration, new_table, ratio


def run_model(model: Model, interpreters: Mapping[str, str], settings: Settings) -> Row:
    """`interpreters` starts with the reference, if that is to run."""
    measurements: dict[str, Measurement] = {}
    with tempfile.TemporaryDirectory(prefix="docc-bench-") as name:
        scratch = Path(name)
        environment = scratch_environment(scratch)
        (scratch / "inputs").write_bytes(pickle.dumps(model.inputs()))
        for contender, python in interpreters.items():
            print(f"{model.path.name}: {MODEL_CONTENDERS[contender]}...", file=sys.stderr)
            files = str(scratch / "reference"), str(scratch / f"{contender}.report")
            job = Job(str(model.path), model.path.name, contender, settings, *files)
            try:
                measurements[contender] = run_job("model_worker", job, python, environment)
            except ProcessError as error:
                measurements[contender] = Measurement(error.status, str(error))
    return Row(str(model.path), model.path.name, measurements)


def print_report(console: Console, rows: Sequence[Row], reference: str) -> None:
    table = new_table("model", "contender", "load and first run", "run", "speedup", "peak memory")
    notes = []
    for row in rows:
        for name, each in row.measurements.items():
            title, gain = MODEL_CONTENDERS[name], speedup(row, name, [reference])
            table.add_row(
                row.name,
                f"{title} {each.version}".strip(),
                duration(each.first_call) if each.first_call else "",
                duration(each.best) if each.best else each.status,
                ratio(gain) if gain else "",
                amount(each.peak_memory, "B") if each.peak_memory else "",
            )
            if each.message:
                notes.append(f"{row.name} under {title}: {each.message}")
        if row.best("docc"):
            verdict = "have not been compared with any"
            if row.best(reference):
                verdict = f"match {MODEL_CONTENDERS[reference]}'s"
            notes.append(f"{row.name}: docc's results {verdict}.")
    console.print(table)
    for note in notes:
        console.print(note)
