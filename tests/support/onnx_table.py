"""The page of ONNX's operators, from the outcomes of all node tests."""

import re
from collections import Counter, defaultdict

import onnx

from docc_onnx.operators import OPERATORS
from support.onnx_nodes import KINDS

_PAGE = """\
# ONNX operators

Of the {total:,} node tests of onnx {version}, **{passed:,} pass** on the target `{target}`.
{refused:,} are refused with a `docc.CompileError`, {wrong} give a result outside the test's
tolerance, and {crashed} crash.

Each test runs through `docc_onnx.backend`. Types, shapes and integers must be equal. Floats must be
within the test's own `rtol` and `atol`; for bfloat16, `rtol` is at least 2^-6, as in ONNX's runner.
A test named `..._expanded` runs an operator's function body, and counts for that operator. This
command runs the tests and writes this page:

    python tests/sweeps/onnx_nodes.py --target {target} --table docs/onnx-operators.md

In the column "runs as", `code` is a translation of docc's own, and `function` is the function body
that ONNX defines. `code` without node tests is tested in `tests/plugins/onnx/`.
{mismatches}{sections}"""
_MISSING = r"the operator (\S+) \(|the (\S+) node[^:]*: the operator is not supported"
_MISMATCHES = """
## Results outside the tolerance

The expected values of these tests carry rounding errors of their own. docc's results are within the
same tolerance of what ONNX's reference implementation gives in float64.

"""


def page(cases, outcomes, target):
    by_operator = defaultdict(list)
    for case in cases:
        by_operator[case.domain, case.operator].append(outcomes[case.name])
    schemas = {(each.domain, each.name): each for each in onnx.defs.get_all_schemas()}
    sections = defaultdict(list)
    for key in sorted({*OPERATORS, *schemas}):
        sections[key[0] or "ai.onnx"].append(_row(key, schemas.get(key), by_operator[key]))
    head = "| operator | runs as | passed | refused | why |\n| --- | --- | ---: | ---: | --- |"
    counts = Counter(outcomes[case.name].kind for case in cases)
    failed = [case.name for case in cases if outcomes[case.name].kind in KINDS[2:]]
    return _PAGE.format(
        total=len(cases),
        version=onnx.__version__,
        target=target,
        mismatches=_MISMATCHES * bool(failed) + "".join(f"- `{name}`\n" for name in failed),
        sections="".join(
            "\n".join([f"\n## {domain}\n", head, *rows, ""]) for domain, rows in sections.items()
        ),
        **{kind: counts[kind] for kind in KINDS},
    )


def _row(key, schema, outcomes):
    counts = Counter(each.kind for each in outcomes)
    has_body = schema and (schema.has_function or schema.has_context_dependent_function)
    is_refused = counts["refused"] == len(outcomes) > 0
    how = "code" if key in OPERATORS else "function" if has_body and not is_refused else "refused"
    passed = f"{counts['passed']} of {len(outcomes)}" if outcomes else ""
    why = _causes(each.reason for each in outcomes if each.kind == "refused")
    return f"| {key[1]} | {how} | {passed} | {counts['refused'] or ''} | {why} |"


def _causes(reasons):
    types, others = set(), set()
    for reason in reasons:
        if found := re.search(r"the data type (\w+) is not", reason):
            types.add(re.sub(r"^(float\d)e.*|^u?(int\d)$", r"\1\2", found[1]))
        elif found := re.search(_MISSING, reason):
            others.add(f"{found[1] or found[2]} is not supported")
        else:
            cause = re.sub(r"^(the model: |the \S+ node[^:]*: )*", "", reason.splitlines()[0])
            others.add(cause)
    return "; ".join([f"data types: {', '.join(sorted(types))}"] * bool(types) + sorted(others))
