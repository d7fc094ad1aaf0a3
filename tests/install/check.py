"""Install the working tree with pip, as a user does, and run what was installed.

Run by `tox -e packaging`. It needs git, uv and a package index.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from wheels import Wheels, uv

ROOT = Path(__file__).resolve().parents[2]
NOT_SOURCE = shutil.ignore_patterns(".git", ".venv", ".tox", ".*_cache", "__pycache__", "dist")
PROGRAM = """
static double a[100000];
int main(void) {
    for (int i = 0; i < 100000; i++) a[i] = 0.5 * i;
    return a[4] != 2;
}
"""


def run(*command, cwd):
    print("+", *command, flush=True)
    subprocess.run(command, cwd=cwd, check=True)


def make_clone(folder):
    """A git repository of the working tree, so that uncommitted changes are checked too."""
    shutil.copytree(ROOT, folder, ignore=NOT_SOURCE)
    identity = ["-c", "user.name=docc", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    run("git", "init", "--quiet", "--initial-branch=main", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", *identity, "commit", "--quiet", "--message=Snapshot", cwd=folder)


def install(environment, requirement):
    """Without DOCC_TEST_ALL, pip does not install the build back end anew for each package."""
    uv("venv", "--seed", "--python", sys.executable, environment, cwd=environment.parent)
    programs = environment / "bin"
    pip = [programs / "python", "-m", "pip", "install", "--quiet", "--no-compile"]
    if not os.environ.get("DOCC_TEST_ALL"):
        run(*pip, "hatchling", cwd=environment)
        pip.append("--no-build-isolation")
    run(*pip, requirement, cwd=environment)
    return programs


def main():
    with tempfile.TemporaryDirectory(prefix="docc-install-") as name:
        scratch = Path(name)
        os.environ["DOCC_CACHE_DIR"] = str(scratch / "cache")
        os.environ["DOCC_STORE"] = str(scratch / "store.sqlite")
        os.environ["DOCC_DATABASE"] = str(scratch / "server.sqlite")
        clone, elsewhere = scratch / "clone", scratch / "elsewhere"
        elsewhere.mkdir()
        make_clone(clone)
        suite = install(scratch / "suite", f"git+{clone.as_uri()}")
        wheels = Wheels(clone, scratch)
        shutil.rmtree(clone)

        size = [] if os.environ.get("DOCC_TEST_ALL") else ["--small"]
        run(suite / "docc", "demo", *size, cwd=elsewhere)
        run(suite / "docc", "db", "export", "--seed", "seed.jsonl", cwd=elsewhere)
        (elsewhere / "fill.c").write_text(PROGRAM)
        run(suite / "docc", "tune", "fill.c", "--budget", "6", cwd=elsewhere)
        wheels.check()


if __name__ == "__main__":
    main()
