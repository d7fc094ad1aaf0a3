"""Random graphs, optimized, against ONNX Runtime."""

import onnx
from hypothesis import Phase, given, note, settings

from support.models import assert_close
from support.onnx_graphs import graphs
from support.onnx_operators import runtime
from support.shares import examples


@settings(max_examples=examples(4, 150), phases=[Phase.generate])
@given(graphs)
def test_random_graphs(drawn):
    graph, changes = drawn
    model, session = graph.model(), graph.session("auto")
    note("\n".join(map(onnx.printer.to_text, model.graph.node)))
    for change in ({}, *changes):
        feed = graph.feed | change
        for actual, expected in zip(session.run(None, feed), runtime(model, feed), strict=True):
            assert_close(actual, expected, 1e-4)
