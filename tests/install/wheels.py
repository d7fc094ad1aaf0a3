"""Build the wheels, and use each alone, each front end's example, and what `docc new-plugin` makes.

check.py runs this. With DOCC_TEST_ALL=1 the new plugin runs the whole conformance kit, and
the wheel that needs PyTorch is used too.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOME_CASES = "elementwise or column-sums or gather or stencil"
#: The commands that run each front end's example, in a copy of contrib/examples.
EXAMPLES = {
    "docc-c": "docc-cc -O2 heat.c -o heat -lm && grep -q docc_lifted_ heat && ./heat",
    "docc-mlir": "python mlir_layer.py",
    "docc-onnx": "python onnx_classifier.py",
    "docc-python": "python k_means.py",
    "docc-torch": "python torch_training.py",
}


def run(*command, cwd):
    """Several run at once, so the output is shown only after a failure."""
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{shlex.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def uv(*words, cwd):
    return run(sys.executable, "-m", "uv", *words, cwd=cwd)


class Wheels:
    """The wheels of a checkout, by the names of their distributions."""

    def __init__(self, checkout, scratch):
        self.scratch, self.pins = scratch, scratch / "wheels.txt"
        folder, tool = scratch / "wheels", f"UV={shlex.quote(sys.executable)} -m uv"
        run("make", "dist", "--assume-old=.venv/.tools", tool, cwd=checkout)
        shutil.move(checkout / "dist", folder)
        for source in checkout.glob("contrib/docc-*"):
            uv("build", "--wheel", "--python", sys.executable, "-o", folder, source, cwd=checkout)
        shutil.copytree(checkout / "contrib" / "examples", scratch / "examples")
        self.paths = {w.name.split("-")[0].replace("_", "-"): w for w in folder.glob("*.whl")}
        assert "docc-suite" not in self.paths
        # With these constraints, no index is asked for our names.
        self.pins.write_text("".join(f"{n} @ {w.as_uri()}\n" for n, w in self.paths.items()))

    def install(self, folder, *requirements):
        """Into the environment of a folder, which is made if need be. Gives its programs."""
        if not folder.exists():
            folder.mkdir()
            uv("venv", "--python", sys.executable, "env", cwd=folder)
        uv("pip", "install", "--python", "env", "-c", self.pins, *requirements, cwd=folder)
        return folder / "env" / "bin"

    def check_alone(self, requirement):
        """Each thread keeps one environment, so that Python compiles NumPy and the core once."""
        folder = self.scratch / f"only-{threading.get_ident()}"
        if requirement == "docc-torch":
            if not os.environ.get("DOCC_TEST_ALL"):
                return "docc-torch is checked alone with DOCC_TEST_ALL=1\n"
            # uv would take a build for CUDA of several GB.
            python = self.install(folder, "--exact", "pip") / "python"
            run(python, "-m", "pip", "install", "torch==2.13.0", cwd=folder)
        python = self.install(folder, "--exact", requirement) / "python"
        script = "core_alone.py" if requirement == "docc-core" else "alone.py"
        output = run(python, HERE / script, requirement, cwd=folder)
        if requirement in EXAMPLES:
            path = f"PATH={self.install(folder, 'docc-openmp')}:{os.environ['PATH']}"
            command, examples = EXAMPLES[requirement], self.scratch / "examples"
            said = run("env", path, "sh", "-c", command, cwd=examples)
            output += f"{requirement} runs its example: {said.splitlines()[-1]}\n"
        return output

    def check_new_plugin(self):
        folder = self.scratch / "vendor"
        programs = self.install(folder, "docc-cli")
        run(programs / "docc", "new-plugin", "my-chip", cwd=folder)
        self.install(folder, "./docc-my-chip[test]")
        listed = json.loads(run(programs / "docc", "plugins", "--json", cwd=folder))
        (plugin,) = (each for each in listed if each["distribution"] == "docc-my-chip")
        assert plugin["provides"] == {"targets": ["my-chip"]}, plugin
        share = [] if os.environ.get("DOCC_TEST_ALL") else ["-k", SOME_CASES]
        output = run(programs / "pytest", "-q", *share, cwd=folder / "docc-my-chip")
        return f"a new plugin works: {output.splitlines()[-1]}\n"

    def check(self):
        with ThreadPoolExecutor(2) as pool:
            jobs = [pool.submit(self.check_new_plugin)]
            for requirement in [*sorted(self.paths), "docc-cuda[python]"]:
                jobs.append(pool.submit(self.check_alone, requirement))
            for job in jobs:
                print(job.result(), end="", flush=True)
