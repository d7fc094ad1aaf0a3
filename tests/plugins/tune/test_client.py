"""The client of the recipe server, against a mock that may be down, slow or wrong."""

import json
import socket
import threading
import warnings
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from attrs import evolve

import docc
from docc.tuning import find_tuner
from docc_tune.campaign import Campaign
from docc_tune.describing import describe
from docc_tune.learning.transfer import Experience
from docc_tune.sharing import client, connection
from docc_tune.sharing.client import Client
from docc_tune.sharing.outbox import Outbox
from docc_tune.store.coding import encode
from docc_tune.store.records import Trial
from support.tuning import blur, blur_inputs, check, has, nest, rigged, sleep, trial

UNKNOWN = {"outcome": "unknown", "is_wanted": True, "own": None, "neighbours": []}


class Mock(BaseHTTPRequestHandler):
    """`server.answers` maps a path to a status and a body, or to a function that gives them."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, body.decode(), self.headers["Authorization"]))
        found = self.server.answers.get(self.path, (200, {"new": 1}))
        status, answer = found() if callable(found) else found
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def mock(monkeypatch, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mock)
    server.requests, server.answers = [], {}
    server.says = lambda *answer: server.answers.update({"/v1/recipes/query": answer})
    server.sent = lambda path: [body for own, body, _ in server.requests if own == f"/v1/{path}"]
    server.says(200, {"answers": [UNKNOWN]})
    server.handle_error = lambda *_: None
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("DOCC_SERVER", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("DOCC_TOKEN", "docc_token")
    monkeypatch.setattr(client, "_PATIENCE", 60.0)  # The machine may be busy.
    monkeypatch.setattr(client, "_failures", {})
    yield server
    server.shutdown()
    server.server_close()


def one_warning(cause):
    """Over two functions and two classes of sizes."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        check(docc.native(blur, "host"))
        check(docc.native(blur, "host"), 300)
    (message,) = (str(each.message) for each in caught if each.category is RuntimeWarning)
    assert cause in message and "goes on without the server" in message


@pytest.mark.parametrize(
    "status, answer, cause",
    [
        (500, b"<html>", "has answered 500"),
        (401, {"detail": "no\x1b[2J"}, "has answered 401: no\\x1b"),
        (302, b"", "has answered 302"),
        (200, b"<html>", "not answered with JSON"),
        (200, b"[" * 10**5, "not answered with JSON"),
        (200, None, "faulty answer"),
        (200, {"answers": []}, "0 answers for 1 nests"),
        (200, {"answers": [UNKNOWN | {"own": {"key": 3}}]}, "faulty answer"),
    ],
    ids=lambda each: repr(each)[:12],
)
def test_a_wrong_server_costs_one_warning(mock, status, answer, cause):
    mock.says(status, answer)
    one_warning(cause)
    assert [path for path, *_ in mock.requests] == ["/healthz", "/v1/recipes/query"]


def test_a_server_that_is_down_costs_one_warning(mock, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("DOCC_SERVER", f"127.0.0.1:{deaf.getsockname()[1]}")
        one_warning("cannot be reached")


def test_a_slow_server_is_given_less_than_a_second_in_all(monkeypatch):
    allowed, exchange = [], connection.Server.fetch

    def fetch(self, path, data=None, *, seconds):
        allowed.append(seconds)
        return exchange(self, path, data, seconds=seconds)

    monkeypatch.setattr(connection.Server, "fetch", fetch)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("DOCC_SERVER", f"http://127.0.0.1:{silent.getsockname()[1]}")
        one_warning("has not answered in time")
    assert 0 < sum(allowed) < 1


def test_one_query_asks_about_all_nests_and_its_answer_is_cached(mock):
    def two(a, b):
        for i in range(1, len(a)):
            a[i] += a[i - 1]
        for i in range(1, len(b)):
            b[i] *= b[i - 1] + a[-1]

    mock.says(200, {"answers": [UNKNOWN] * 2})
    for size in (50, 50, 51):
        docc.native(two, "host")(np.ones(size), np.zeros(size))
    (query,) = map(json.loads, mock.sent("recipes/query"))
    assert len(query["nests"]) == 2 and mock.requests[-1][2] == "Bearer docc_token"


@pytest.mark.parametrize("is_sharing", [False, True])
def test_the_nest_is_sent_only_on_request_and_its_data_never(mock, monkeypatch, is_sharing):
    def confidential(a, level, scale):
        for i in range(1, len(a)):
            a[i] = a[i - 1] * scale + level

    monkeypatch.setenv("DOCC_SHARE_NESTS", str(int(is_sharing)))
    docc.native(confidential, "host")(np.full(77, 0.123456), 918273, 0.564738)
    sent = "".join(body for _, body, _ in mock.requests)
    assert not any(each in sent for each in ("123456", "918273", "564738", "test_client"))
    assert ("confidential" in sent) == bool(mock.sent("jobs")) == is_sharing
    assert all([*json.loads(each)["sizes"].values()] == [77] for each in mock.sent("jobs"))


def test_results_wait_until_they_are_acknowledged(mock):
    def flush(status, answer):
        client._failures.clear()
        mock.answers["/v1/measurements"] = status, answer
        with warnings.catch_warnings(action="ignore"):
            Client.named().flush()
        return len(list(outbox.waiting()))

    own = Client.named()
    outbox = Outbox(own.server.address)
    for jam in (2, 3):
        own.report(nest("k"), [trial(1.5, jam=jam)])
    assert [flush(503, {}), flush(200, b"<html>"), flush(403, {})] == [1, 1, 1]
    assert flush(200, {"new": 2}) == 0
    assert len(json.loads(mock.sent("measurements")[-1])["nests"][0]["trials"]) == 2
    own.report(nest("other"), [trial(1.5, jam=2)])
    assert flush(422, {}) == 0 and len(list(outbox.folder.glob("*.refused"))) == 1


def test_a_received_recipe_is_proved_and_measured_whatever_it_claims(mock, monkeypatch):
    def sweep(a, b):
        for i in range(1, a.shape[0]):
            for j in range(a.shape[1] - 1):
                a[i, j] = a[i - 1, j + 1] + b[i, j]

    def statement(steps):
        if has(steps, "tile", size=2):
            return "a[0] = 7;"
        return sleep(20000 if has(steps, "tile", size=3) else 1000)

    monkeypatch.setattr(Experience, "advise", lambda *_: [])
    compiler, statuses = rigged(statement), []
    for number, recipe in enumerate(
        [
            docc.Recipe().then("interchange", outer=[0], inner=[0, 0]),
            docc.Recipe().then("__import__('os').abort()", loop=[0]),
            docc.Recipe().then("tile", loop=[0, 0], size=2),
            docc.Recipe().then("tile", loop=[0, 0], size=3),
        ]
    ):
        workload = docc.native(sweep, "rigged", compiler=compiler).workload(
            *blur_inputs(9 << number)
        )
        with monkeypatch.context() as alone:
            alone.delenv("DOCC_SERVER")
            program = Campaign(workload, float("inf")).program
        record = describe(program.pipeline, program.cut()[0].alone(), program.values)
        told = evolve(record, trials=(Trial(None, recipe, "ok", 1e-9, 1000.0),))
        mock.says(200, {"answers": [UNKNOWN | {"outcome": "searched", "own": encode(told)}]})
        report = find_tuner(compiler).transfer(workload)
        assert not report.steps.steps
        statuses += [(each.status, each.gain > 1) for each in report.trials]
    assert statuses == [("refused", False), ("refused", False), ("wrong", False), ("ok", False)]
    assert (
        "values" not in "".join(mock.sent("measurements")) and len(mock.sent("measurements")) == 4
    )
