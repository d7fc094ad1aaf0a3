"""The `docc` script. As with git, `docc NAME` runs a program `docc-NAME` that lies beside it.

Such a command does not wait for click and the plugins to be imported.
"""

import os
import sys
from pathlib import Path

from docc_sdk.native.programs import become, original_environment

__all__ = ["main"]


def main() -> None:
    script, *words = sys.argv
    if words and words[0].replace("-", "_").isidentifier():
        sibling = Path(script).resolve().with_name(f"docc-{words[0]}")
        if os.access(sibling, os.X_OK) and sibling.is_file():
            become([str(sibling), *words[1:]], original_environment())
    from docc_cli import main as program

    program.main()
