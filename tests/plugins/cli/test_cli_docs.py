"""The commands of the manual's pages on the command line."""

import re
import shlex
from pathlib import Path

DOCS = Path(__file__).parents[3] / "docs"
TEXT = "".join((DOCS / f"{name}.md").read_text() for name in ("cli", "bench", "pictures"))


def test_the_commands_succeed_in_order(cli, write):
    write("heat.py", re.search(r"```python\n(.*?)```", TEXT, re.DOTALL)[1])
    lines = "".join(re.findall(r"```sh\n(.*?)```", TEXT, re.DOTALL)).splitlines()
    for line in lines:
        if not line.startswith("docc demo"):  # It is slow, and has a test of its own.
            cli(*shlex.split(line)[1:])
    for name in ("out/diffuse.h", "out/libdiffuse.so", "after.npz", "times.json", "diffuse.html"):
        assert Path(name).stat().st_size > 0
