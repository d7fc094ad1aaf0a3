"""One HTML file with its data, its style and its script, which may load nothing else."""

import base64
import hashlib
import json
import re
from pathlib import Path
from typing import Any

import jinja2

import docc
from docc.drawing.lettering import printable
from docc.drawing.svg import STYLE
from docc.limits import deep_stack
from docc.session import Remark
from docc_cli.output import duration
from docc_cli.viewer.graphs import Graphs, Item
from docc_cli.viewer.places import Places
from docc_cli.viewer.steps import changes
from docc_cli.viewer.study import Study

__all__ = ["page"]

_HERE = Path(__file__).parent
_ABOUT_A_LOOP = re.compile(r"loop `([^`]+)`")


@deep_stack("the SDFG")
def page(compiler: docc.Compiler, study: Study) -> str:
    def own(name: str) -> str:
        return (_HERE / name).read_text(encoding="utf-8")

    style, script = own("page.css") + STYLE, own("page.js")
    # With no "<" in it, no text can end the element that holds the data.
    data = json.dumps(_data(compiler, study), separators=(",", ":")).replace("<", "\\u003c")
    templates = jinja2.Environment(autoescape=True, keep_trailing_newline=True)
    return templates.from_string(own("page.html.j2")).render(
        name=printable(study.name),
        file=printable(study.program.path.name),
        options=study.options,
        has_profile=study.regions is not None,
        version=docc.__version__,
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}",
        style=style,
        script=script,
        data=data,
    )


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _data(compiler: docc.Compiler, study: Study) -> dict[str, Any]:
    places, regions, program = Places(), study.regions or (), study.program
    graphs = Graphs(places, study.levels, [each.node for each in regions])
    trees = [graphs.before_and_after(each) for each in study.kernels]
    different = {
        (each.location[:2] if each.location else (), each.message): each for each in study.remarks
    }
    in_order = [different[key] for key in sorted(different, key=lambda key: key[0])]
    remarks = [_remark(each, places) for each in in_order]
    steps = [
        {
            "number": number,
            "name": change.step.transformation,
            "text": str(change.step).removeprefix(change.step.transformation),
            "places": [places.number(change.loop.location)] if change.loop else [],
            "loop": change.loop and change.loop.variable,
            "difference": change.difference,
        }
        for kernel in study.kernels
        for number, change in enumerate(
            changes(compiler, kernel.report, strict=study.options.strict), 1
        )
    ]
    total = sum(each.seconds for each in regions) or 1
    return {
        "before": [before for before, _ in trees],
        "after": [after for _, after in trees],
        "functions": graphs.functions,
        "pictures": list(graphs.pictures),
        "remarks": remarks,
        "steps": steps,
        "regions": [
            {
                "time": duration(each.seconds),
                "share": each.seconds / total,
                "counts": {"runs": each.calls, **each.counters},
            }
            for each in regions
        ],
        "code": [each for kernel in study.kernels for each in places.generated(kernel.files)],
        "sources": list(places.sources(program.path, program.lines)),
    }


def _remark(remark: Remark, places: Places) -> Item:
    loop = _ABOUT_A_LOOP.match(remark.message)
    return {
        "text": remark.message,
        "places": [places.number(remark.location)],
        "loop": loop and loop[1],
    }
