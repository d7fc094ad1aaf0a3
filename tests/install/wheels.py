"""Build the wheels, and use each of them alone and a plugin made by `docc new-plugin`.

check.py runs this. With DOCC_TEST_ALL=1 the new plugin runs the whole conformance kit, and
the wheel that needs PyTorch is used too.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOME_CASES = "elementwise or column-sums or gather or stencil"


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
        folder, contrib = scratch / "wheels", sorted(checkout.glob("contrib/docc-*"))
        for source in ["--all-packages", *contrib]:
            uv("build", "--wheel", "--python", sys.executable, "-o", folder, source, cwd=checkout)
        self.paths = {w.name.split("-")[0].replace("_", "-"): w for w in folder.glob("*.whl")}
        del self.paths["docc-suite"]  # It names the others by their paths in the checkout.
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
        folder = self.scratch / f"only-{requirement.replace('[', '-').rstrip(']')}"
        if requirement == "docc-torch":
            if not os.environ.get("DOCC_TEST_ALL"):
                return "docc-torch is checked alone with DOCC_TEST_ALL=1\n"
            # uv would take a build for CUDA of several GB.
            python = self.install(folder, "pip") / "python"
            run(python, "-m", "pip", "install", "torch==2.13.0", cwd=folder)
        python = self.install(folder, requirement) / "python"
        script = "core_alone.py" if requirement == "docc-core" else "alone.py"
        output = run(python, HERE / script, requirement, cwd=folder)
        shutil.rmtree(folder)  # Removing files is quicker before they have reached the disk.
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
