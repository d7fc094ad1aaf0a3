"""ONNX's own node tests: a sample, or with DOCC_TEST_ALL all of them."""

import pickle
import re
from collections import Counter
from pathlib import Path

import pytest

from docc_onnx.operators import OPERATORS
from support.onnx_nodes import Outcome, Worker, all_cases, check, generated, in_double, unexpanded
from support.shares import IS_ALL

PAGE = (Path(__file__).parents[3] / "docs" / "onnx-operators.md").read_text()
MODULES = ["adam", "attention", "dft", "gru", "quantizelinear", "resize", "sequenceinsert"]
SAMPLE = [
    "test_adam",
    "test_attention_3d_gqa_softcap",
    "test_attention_4d_causal_expanded",
    "test_dft_axis",
    "test_gru_batchwise",
    "test_quantizelinear_blocked_symmetric",
    "test_resize_downsample_sizes_nearest",
    "test_sequence_insert_at_front",
]


@pytest.fixture(scope="module")
def cases():
    return {case.name: case for case in (all_cases() if IS_ALL else generated(*MODULES))}


@pytest.mark.parametrize("name", SAMPLE)
def test_a_sample(cases, name):
    assert check(cases[name], "auto") == Outcome("passed")


def test_refusals_and_wrong_answers_are_told_apart(cases):
    kind, reason = check(cases["test_quantizelinear_e5m2"], "none")
    assert (kind, "float8e5m2" in reason) == ("refused", True)
    case = cases["test_adam"]
    model, [(inputs, outputs)], *tolerances = pickle.loads(case.data)
    for change in lambda x: x * 1.01, lambda x: x[None], lambda x: x.astype(float):
        data = pickle.dumps((model, [(inputs, list(map(change, outputs)))], *tolerances))
        assert check(case._replace(data=data), "none").kind == "wrong"


def test_the_page_lists_every_operator():
    listed = set()
    for domain, table in re.findall(r"^## (\S+)\n\n((?:\|.*\n)+)", PAGE, re.M):
        names = re.findall(r"^\| (\w+) \| code \|", table, re.M)
        listed |= {("" if domain == "ai.onnx" else domain, name) for name in names}
    assert listed == OPERATORS.keys()


if IS_ALL:

    @pytest.fixture(scope="module")
    def worker():
        with Worker("auto") as started:
            yield started

    def promised(operator):
        found = re.search(rf"^\| {operator} \| \w+ \| (\d+) of ", PAGE, re.M)
        return int(found[1])

    @pytest.mark.parametrize("operator", re.findall(r"^\| (\w+) \| \w+ \| \d+ of ", PAGE, re.M))
    def test_as_many_pass_as_the_page_says(cases, worker, operator):
        counts = Counter()
        for case in (each for each in cases.values() if each.operator == operator):
            outcome = worker.check(case)
            counts[outcome.kind] += 1
            if outcome.kind == "wrong" and f"- `{case.name}`" in PAGE:
                exact = in_double(case, cases[unexpanded(case.name)])
                assert worker.check(exact) == Outcome("passed")
            else:
                assert outcome.kind in ("passed", "refused"), f"{case.name}: {outcome.reason}"
        assert counts["passed"] >= promised(operator)

    def test_the_page_covers_all_cases(cases):
        rows = [tuple(map(int, row)) for row in re.findall(r"\| (\d+) of (\d+) \|", PAGE)]
        passed, total = map(sum, zip(*rows, strict=True))
        assert total == len(cases)
        assert passed >= 1600
        assert f"**{passed:,} pass**" in PAGE
