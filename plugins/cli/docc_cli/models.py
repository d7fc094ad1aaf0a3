"""Files that are models: their inputs have names, and are random unless they are given."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import docc
from docc_cli.arguments import parse_inputs
from docc_sdk.model.frontends import Example, ModelFrontend


@dataclass(frozen=True)
class Model:
    frontend: ModelFrontend
    path: Path
    words: tuple[str, ...]

    def inputs(self) -> Mapping[str, Any]:
        return self.frontend.inputs(self.path, *parse_inputs(self.words))

    def example(self) -> Example:
        return self.frontend.example(self.path, self.inputs())


def find_model(compiler: docc.Compiler, spec: str | Path, words: tuple[str, ...]) -> Model | None:
    """None unless a front end takes the file for a model."""
    path = Path(spec)
    if path.suffix.lower() != ".py" and path.is_file():
        for frontend in compiler.provided("docc_frontends"):
            if frontend.claims(path):
                return Model(frontend, path, words) if isinstance(frontend, ModelFrontend) else None
    return None
