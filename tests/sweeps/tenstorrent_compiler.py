"""Run the Tenstorrent tests, with each kernel that they launch through the vendor's compiler too.

    python tests/sweeps/tenstorrent_compiler.py FOLDER [pytest's arguments]

The compiler needs Python 3.12, and cannot share an environment with the simulator. Unless
DOCC_TENSTORRENT_PYTHON names one, it is made in FOLDER with micromamba, since conda-forge has a
PyTorch for that Python without CUDA.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path


def environment(folder):
    python, mark = folder / "bin" / "python", folder / "installed"
    if not mark.exists():
        if not shutil.which("micromamba"):
            sys.exit(
                "Install micromamba, or name a Python with tt-lang in DOCC_TENSTORRENT_PYTHON."
            )
        packages = ["python=3.12", "pip", "pytorch-cpu", "numpy<2", "libblas=*=*openblas"]
        create = ["micromamba", "create", "-qy", "--override-channels", "-c", "conda-forge"]
        subprocess.run([*create, "-p", folder, *packages], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "tt-lang==1.1.1"], check=True)
        mark.touch()
    return python


def main(folder, *options):
    python = os.environ.get("DOCC_TENSTORRENT_PYTHON") or environment(Path(folder).absolute())
    variables = {"DOCC_TENSTORRENT_PYTHON": str(python), "DOCC_TENSTORRENT_CHECK": "1"}
    tests = Path(__file__).parents[1] / "plugins" / "tenstorrent"
    command = [sys.executable, "-m", "pytest", tests, *options]
    return subprocess.run(command, env=os.environ | variables, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
