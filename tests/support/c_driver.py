"""Running docc-cc and build tools in a folder, as a user does."""

import os
import subprocess
import sys
from pathlib import Path

SCRIPTS = Path(sys.executable).parent

SCALE = """\
#include "scale.h"

void scale(int n, double *a) {
    for (int i = 0; i < n; i++)
        a[i] = FACTOR * a[i] + i;
}
"""
FILES = {
    "scale.h": "#define FACTOR 2\nvoid scale(int n, double *a);\n",
    "scale.c": SCALE,
    "main.c": """\
#include <stdio.h>
#include "scale.h"

static double a[1 << 20];

int main(void) {
    a[7] = 1.5;
    scale(1 << 20, a);
    printf("%g %g\\n", a[7], a[1000]);
    return 0;
}
""",
}
#: What the program of FILES prints.
ANSWER = "10 1000\n"


class Project:
    def __init__(self, folder):
        self.folder = folder
        inherited = {k: v for k, v in os.environ.items() if k not in ("CC", "DOCC_CC", "CFLAGS")}
        self.environment = {**inherited, "PATH": f"{SCRIPTS}:{os.environ['PATH']}"}
        for name, text in FILES.items():
            self.write(name, text)

    def write(self, name, text, mode=0o644):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        path.chmod(mode)
        return path

    def read(self, name):
        return (self.folder / name).read_bytes()

    def has_kernels(self, name):
        return b"docc_lifted_" in self.read(name)

    def run(self, *words, status=0, text="", **variables):
        """With `status=None`, any exit status will do."""
        done = subprocess.run(
            [str(word) for word in words],
            cwd=self.folder,
            env={**self.environment, **variables},
            input=text,
            capture_output=True,
            errors="replace",
            timeout=200,
        )
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done

    def cc(self, *words, **options):
        return self.run("docc-cc", *words, **options)
