"""What the routes answer, and whom they refuse."""

import base64
import json
from contextlib import closing

import schemathesis
from attrs import evolve
from click.testing import CliRunner
from hypothesis import HealthCheck, Phase, given, settings
from prometheus_client.parser import text_string_to_metric_families

import docc
from docc_cli.main import command_line
from docc_server.api.gate import DEEPEST, LARGEST
from docc_server.store.database import Unavailable
from docc_server.store.tokens import SCOPES
from docc_tune.learning.network import Model
from docc_tune.learning.transfer import seed_nests
from docc_tune.store.coding import decode, encode
from docc_tune.store.database import Store as LocalStore
from docc_tune.store.records import NestRecord, Trial
from support.serving import HOSTILE, Api, on_sqlite, problem, question
from support.shares import examples
from support.tuning import MACHINE, RECIPE, nest, trial, verdict

#: Clients of every release rely on these.
ROUTES = {
    "GET /": "read",
    "GET /openapi.json": "read",
    "GET /metrics": "read",
    "GET /v1/model": "read",
    "GET /v1/measurements": "read",
    "GET /v1/verdicts": "read",
    "GET /v1/jobs": "read",
    "POST /v1/recipes/query": "read",
    "POST /v1/measurements": "write",
    "POST /v1/jobs": "write",
    "POST /v1/jobs/retry": "admin",
    "GET /v1/tokens": "admin",
    "POST /v1/tokens": "admin",
    "DELETE /v1/tokens/{id}": "admin",
}


def status(api, route, token, **more):
    method, path = route.format(id="0" * 12).split()
    return api.send(method, path, {} if method == "POST" else None, token, **more).status_code


def test_each_route_refuses_a_missing_revoked_or_too_weak_token(store):
    tokens = {scope: store.tokens.create(scope, scope)[1] for scope in SCOPES}
    with closing(Api(store, is_open=False)) as api:
        paths = api("/openapi.json")["paths"]
        described = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
        assert described ^ ROUTES.keys() == {"GET /", "GET /openapi.json", "GET /healthz"}
        revoked = api("/v1/tokens", {"name": "old", "scope": "admin"}, 201)
        assert status(api, "GET /v1/tokens", revoked["secret"]) == 200
        assert api.send("DELETE", f"/v1/tokens/{revoked['id']}").status_code == 204
        assert revoked["secret"] not in json.dumps(api("/v1/tokens"))
        for route, needed in ROUTES.items():
            for token in (None, "docc_unknown", revoked["secret"]):
                assert status(api, route, token) == 401, route
            for scope, token in tokens.items():
                found, is_weak = (
                    status(api, route, token),
                    SCOPES.index(scope) < SCOPES.index(needed),
                )
                assert found == 403 if is_weak else found in (200, 404, 422), (route, scope)
        assert api("/healthz", token=None) == {"status": "ok"}


@on_sqlite
def test_only_reading_from_this_host_needs_no_token(api):
    for route, needed in ROUTES.items():
        assert (status(api, route, None) == 401) == (needed != "read"), route
    for headers in ({"Host": "rebound.example"}, {"X-Forwarded-For": "192.0.2.1"}):
        assert status(api, "GET /v1/jobs", None, headers=headers) == 401


@on_sqlite
def test_a_password_opens_pages_and_nothing_else(api):
    basic = {"Authorization": f"Basic {base64.b64encode(f':{api.token}'.encode()).decode()}"}
    assert status(api, "GET /", None, headers=basic) == 200
    assert status(api, "POST /v1/measurements", None, headers=basic) == 401


@on_sqlite
def test_size_depth_and_rate_are_limited(api, store):
    def refusal(content):
        answer = api.send("POST", "/v1/measurements", content=content)
        return answer.status_code, answer.json()["detail"]

    assert refusal(b" " * (LARGEST + 1))[0] == 413
    assert refusal(iter([b" " * (LARGEST // 2)] * 3))[0] == 413  # With no length stated.
    assert refusal(b"[" * 10**6) == (422, f"the body is nested over {DEEPEST} deep")
    assert refusal(b'{"nests": NaN}')[0] == 400
    assert api.add(evolve(nest("k", trial(2)), name='\\"' + "[" * 1000)) == 1
    with closing(Api(store, rate=3)) as slow:
        for token in (slow.token, None):  # The minute may end among them.
            found = [status(slow, "GET /v1/jobs", token) for _ in range(7)]
            assert found[:3] == [200] * 3 and 429 in found


def test_a_query_answers_for_all_nests_at_once(api):
    searched, other = [
        n for n in seed_nests() if n.target == "auto" and max(t.gain for t in n.trials) > 1.2
    ][:2]
    assert (api.add(searched), api.add(searched)) == (len(set(map(repr, searched.trials))), 0)
    similar = evolve(searched, key="similar")
    unlike = evolve(other, key="unlike", features={name: 50.0 for name in other.features})
    answers = api("/v1/recipes/query", question(searched, similar, unlike), token=None)["answers"]
    assert [each["outcome"] for each in answers] == ["searched", "similar", "unknown"]
    for told in (answers[0]["own"], answers[1]["neighbours"][0]["nest"]):
        assert decode(told, NestRecord).winners[0].choices == searched.winners[0].choices
    families = text_string_to_metric_families(api.send("GET", "/metrics").text)
    values = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
    assert values["docc_nests",] == values["docc_answers_total", "similar"] == 1
    assert values["docc_requests_total", "/v1/measurements", "200"] == 2


def test_a_miss_is_wanted_once_and_then_moves_its_job_ahead(api):
    asked = question(nest("k"))
    asked["nests"][0]["problem"] = "second"
    assert api("/v1/recipes/query", asked)["answers"][0]["is_wanted"]
    keys = ("second", "first", "second")
    assert [api("/v1/jobs", problem(problem=key))["new"] for key in keys] == [1, 1, 0]
    assert not api("/v1/recipes/query", asked)["answers"][0]["is_wanted"]
    assert [(j["problem"], j["asks"]) for j in api("/v1/jobs")] == [("second", 2), ("first", 1)]
    assert api("/v1/jobs/retry", {"problem": "first", "machine": MACHINE.key})["state"] == "waiting"
    assert len(api("/v1/jobs")) == 2


@on_sqlite
def test_faults_are_named_and_nothing_of_the_request_is_kept(api, monkeypatch):
    good, bad = encode(nest("a", trial(2))), encode(nest("b", trial(2)))
    bad["trials"][0]["speedup"] = -1
    assert (
        "nests.1.trials.0.speedup" in api("/v1/measurements", {"nests": [good, bad]}, 422)["detail"]
    )
    assert api.store.records.totals() == (0, 0)

    def lost():
        raise Unavailable("the password is secret")

    monkeypatch.setattr(api.store.database, "reading", lost)
    assert api("/healthz", status=503) == {"detail": "the database is out of reach"}


def test_a_store_goes_to_the_server_and_back_whole(api, tmp_path, monkeypatch):
    def db(name, *words):
        monkeypatch.setenv("DOCC_STORE", str(tmp_path / name))
        result = CliRunner().invoke(command_line(docc.Compiler()), ["db", *words])
        assert result.exit_code == 0, result.output
        with LocalStore.open() as local:
            found = local.contents()
            return sorted(found.nests, key=lambda each: each.key), found.verdicts, local.model()

    failed = Trial({"tile": (2, 3), "share": 0.5}, RECIPE, "crashed", detail=HOSTILE)
    nests = [
        *seed_nests()[:5],
        *(nest(f"empty {n}") for n in range(210)),  # More than one request and one page hold.
        nest("long", *(trial(1 + n / 1000, jam=n) for n in range(250))),
        evolve(nest("odd é", failed, Trial(None, RECIPE, "ok", 1e-7, 3.0)), name=HOSTILE),
    ]
    with LocalStore.changing(tmp_path / "first") as local:
        for each in nests:
            local.add(each, each.trials)
        for number in range(3):
            local.settle(verdict(f"program {number}", when=1e9 + number / 7))
    monkeypatch.setenv("DOCC_SERVER", api.address)
    monkeypatch.setenv("DOCC_TOKEN", api.token)
    sent, totals = db("first", "push"), api.store.records.totals()
    assert db("first", "push") == sent and api.store.records.totals() == totals
    *received, model = db("second", "pull", "--model")
    assert (*received, None) == sent and len(sent[0]) == len(nests)
    assert Model.loads(model).features == api.store.models.known.model.features


def test_schemathesis_finds_no_server_error(api):
    api.add(*seed_nests()[:3])
    api("/v1/jobs", problem())
    schema, seen = schemathesis.openapi.from_dict(api("/openapi.json")), set()
    checks = [
        schemathesis.checks.not_a_server_error,
        schemathesis.checks.response_schema_conformance,
    ]
    for operation in (each.ok() for each in schema.get_all_operations()):
        has_input = operation.body or list(operation.iter_parameters())
        for mode in list(schemathesis.GenerationMode)[: 2 if has_input else 1]:

            @settings(
                max_examples=examples(6, 200),
                phases=[Phase.generate],
                suppress_health_check=list(HealthCheck),
            )
            @given(operation.as_strategy(generation_mode=mode))
            def check(case):
                headers = {"Authorization": f"Bearer {api.token}"}
                answer = case.call_and_validate(api.address, headers=headers, checks=checks)
                seen.add(answer.status_code)

            check()
    assert {200, 201, 422} <= seen
