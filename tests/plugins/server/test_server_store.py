"""One store interface, on both databases."""

import gzip
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import psycopg
import pytest
from attrs import evolve

from docc_server import retraining
from docc_server.store import database
from docc_server.store.database import Unavailable
from docc_server.store.opening import Store
from docc_tune.learning.transfer import seed_nests
from docc_tune.store import files
from docc_tune.store.database import Store as LocalStore
from docc_tune.store.records import Contents
from support.serving import HOSTILE, on_postgres, on_sqlite, problem
from support.tuning import MACHINE, nest, trial, verdict

SAMPLES = Path(__file__).with_name("samples")
LARGER = evolve(MACHINE, threads=64)


def sample(name):
    return gzip.decompress((SAMPLES / name).read_bytes()).decode()


def everything(store):
    nests, verdicts = store.records.nests_after("", 10**6), store.records.verdicts_after("", 10**6)
    return nests[0], verdicts[0]


def neighbours(store, asked, count=10):
    with store.database.reading() as db:
        pairs = [(asked.key, asked.features)]
        return store.records.find(db, pairs, asked.machine, asked.target, count)[0].neighbours


def winning(count):
    """Real nests, each with one winner."""
    return [evolve(each, trials=(trial(1.5, jam=2),)) for each in seed_nests()[:count]]


def test_a_trial_is_kept_once_however_many_send_it_at_once(store):
    nests = [nest(f"k{n}", trial(1.5, jam=2), trial(0.9, jam=n + 3)) for n in range(4)]
    orders = [Contents(tuple(nests[:: (-1) ** n])) for n in range(6)]
    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(store.records.add, orders)) == 8
    assert everything(store)[0] == nests and store.records.totals() == (4, 8)


def test_a_second_attempt_records_no_candidate_again(store):
    store.records.add(Contents((nest("k", trial(1.5, jam=2)),)))
    again = Contents((nest("k", trial(1.6, jam=2), trial(1.1, jam=4)),))
    assert store.records.add(again, repeats=False) == 1
    assert everything(store)[0] == [nest("k", trial(1.5, jam=2), trial(1.1, jam=4))]


def test_a_batch_that_fails_leaves_nothing(store, monkeypatch):
    monkeypatch.setattr(store.database, "add_point", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        store.records.add(Contents((nest("a", trial(0.5, jam=2)), nest("b", trial(2, jam=2)))))
    assert store.records.totals() == (0, 0)


def test_the_later_verdict_stays(store):
    old, new = verdict(speedup=1.2, when=10.0), verdict(speedup=1.7, when=20.0)
    for each in (old, new, old):
        store.records.add(Contents((), (each,)))
    assert everything(store)[1] == [new]


def test_neighbours_are_the_nearest_nests_that_have_a_winner(store):
    nests = winning(60)
    store.records.add(Contents((*nests, evolve(nests[0], key="loser", trials=(trial(0.5),)))))
    place = store.models.known.place
    vectors = np.vstack([place([n.features], n.machine, n.target) for n in nests])
    for number in (0, 17, 59):
        expected = np.sort(np.linalg.norm(vectors - vectors[number], axis=1))[:10]
        found = neighbours(store, nests[number])
        np.testing.assert_allclose([each.distance for each in found], expected, atol=1e-5)


def test_the_own_kind_of_machine_comes_first(store):
    (own,) = winning(1)
    store.records.add(Contents((evolve(own, key="far", machine=LARGER), own)))
    first, second = neighbours(store, own)
    assert own.key in first.summary and '"far"' in second.summary and second.distance > 0.05


def test_hostile_names_stay_text(store):
    machine = evolve(MACHINE, processor=HOSTILE, compiler=HOSTILE)
    key = HOSTILE.replace("\0", "")
    own = evolve(nest(key, trial(2, jam=HOSTILE), machine=machine), name=HOSTILE, target=HOSTILE)
    contents = Contents((own,), (evolve(verdict(HOSTILE), name=HOSTILE),))
    store.records.add(contents)
    store.jobs.submit(key, HOSTILE, {"text": HOSTILE}, machine)
    store.jobs.explain(key, machine.key, HOSTILE)
    store.tokens.create(HOSTILE, "read")
    assert everything(store) == ([own], [*contents.verdicts])
    (job,) = store.jobs.all()
    assert job.name == job.detail == store.tokens.all()[0].name == HOSTILE
    assert store.jobs.problem(key) == {"text": HOSTILE} and len(neighbours(store, own)) == 1


def test_only_the_hash_of_a_token_is_stored(store):
    token, secret = store.tokens.create("ci", "write")
    with store.database.reading() as db:
        assert secret.removeprefix("docc_") not in repr(db.run("SELECT * FROM tokens"))
    assert store.tokens.find(secret) == token and store.tokens.find(secret[:-1]) is None
    assert store.tokens.revoke(token.id) and store.tokens.find(secret) is None


def test_each_kind_of_machine_gets_each_problem_once(store):
    jobs = store.jobs
    assert [jobs.submit(key, key, problem(), MACHINE) for key in "aba"] == [1, 1, 0]
    assert [jobs.register(each) for each in (MACHINE, LARGER, LARGER)] == [0, 2, 0]
    assert jobs.submit("c", "c", problem(), MACHINE) == 2
    assert jobs.totals() == {(MACHINE.key, "waiting"): 3, (LARGER.key, "waiting"): 3}


@on_postgres
def test_the_queue_gives_out_the_most_asked_for_first(store):
    store.jobs.register(LARGER)
    for key in "abc":
        store.jobs.submit(key, key, problem(), MACHINE)
    for missed in ("b", "bc", "b"):  # Their own kind has no worker, so the nearest serves them.
        store.jobs.note_misses(missed, MACHINE)
    with store.database.writing() as db:
        ((worker,),) = db.run("SELECT * FROM procrastinate_register_worker_v1()")
        fetch = "SELECT args FROM procrastinate_fetch_job_v2(?, ?)"
        given = [db.run(fetch, [LARGER.key], worker)[0][0] for _ in range(4)]
    assert given == [{"problem": "b"}, {"problem": "c"}, {"problem": "a"}, None]


def test_a_model_replaces_the_old_one_only_if_it_is_better(store, address, monkeypatch):
    assert "the model stays: 0 kinds" in retraining.retrain(store)
    nests = [evolve(n, form=n.key, trials=n.winners[:6]) for n in seed_nests()[::3]]
    store.records.add(Contents(tuple(each for each in nests if each.trials)))
    good, trained = store.models.known.model, []
    weights = {name: -each if name == "mean" else each for name, each in good.weights.items()}
    bad = evolve(good, weights=weights)
    monkeypatch.setattr(retraining, "train", lambda nests: trained.extend(nests) or bad)
    assert "the model stays: a new one" in retraining.retrain(store)
    assert trained and not any(map(retraining.is_held_out, (*trained, *seed_nests())))

    asked = next(each for each in nests if each.trials)
    before = neighbours(store, asked)
    with closing(Store(address)) as other:  # As a worker does it, while the server runs.
        assert other.models.replace(other.models.known, bad, "worse")
        assert not other.models.replace(store.models.known, good, "too late")
        assert {each.model for each in neighbours(store, asked)} == {2}
        monkeypatch.setattr(retraining, "train", lambda nests: good)
        assert "model 3 is in use" in retraining.retrain(other)
    after = neighbours(store, asked)
    assert [e.distance for e in after] == pytest.approx([e.distance for e in before], abs=1e-5)
    assert {each.model for each in after} == {3}


@on_sqlite
def test_training_learns_what_the_seed_does_not_know(store):
    trials = trial(3.0, jam=2), trial(0.4, fusion="none")
    nests = (evolve(n, key=f"new {n.key}", form=n.key, trials=trials) for n in seed_nests()[::4])
    store.records.add(Contents(tuple(nests)))
    assert "model 2 is in use" in retraining.retrain(store)


def test_tables_are_brought_up_to_date_and_newer_ones_are_refused(store, address, monkeypatch):
    store.records.add(Contents((nest("k", trial(2, jam=2)),)))
    kind, scripts = type(store.database), ["ALTER TABLE nests ADD note TEXT;\n", "no SQL;\n"]
    with monkeypatch.context() as later:
        later.setattr(database, "VERSION", database.VERSION + 1)
        later.setattr(kind, "migration", lambda self, version: scripts)
        with pytest.raises(Unavailable, match="syntax"):
            Store(address)
        scripts.pop()  # The column would be there already, had the failure left anything.
        for _ in range(2):
            with closing(Store(address)) as upgraded:
                assert upgraded.records.totals() == (1, 1)
    with pytest.raises(Unavailable, match="(?s)have version 2.*Upgrade docc-server"):
        Store(address)


def test_the_samples_of_version_1_open_whole(address, tmp_path):
    if address.startswith("postgresql"):
        with psycopg.connect(address) as connection:
            connection.execute(sample("server-1.postgresql.sql.gz"))
    else:
        Path(address).parent.mkdir()
        with closing(sqlite3.connect(address)) as connection:
            connection.executescript(sample("server-1.sqlite.sql.gz"))
    expected = files.load(SAMPLES.parents[1] / "tune" / "samples" / "export-1.jsonl")
    with closing(Store(address)) as store:
        nests, verdicts = everything(store)
        assert sorted(expected.nests, key=lambda each: each.key) == nests
        assert {each.program for each in verdicts} == {each.program for each in expected.verdicts}
        winner = next(each for each in nests if each.winners)
        assert neighbours(store, winner)[0].distance < 1e-5
        assert store.tokens.find("docc_sample").scope == "write"
        assert [(job.name, job.state) for job in store.jobs.all()] == [("doubling", "waiting")]
        assert store.jobs.register(LARGER) == 1


def test_what_is_no_database_of_a_server_is_left_alone(tmp_path):
    with LocalStore.changing() as local:
        local.add(nest("k"), [trial(2, jam=2)])
    (text := tmp_path / "notes.txt").write_text("no database at all, but precious\n" * 10)
    for path, cause in ((local.path, "not the database of a server"), (text, "cannot be used")):
        before = path.read_bytes()
        with pytest.raises(Unavailable, match=cause):
            Store(str(path))
        assert path.read_bytes() == before


@pytest.mark.parametrize("given", ["postgresql://me:secret@/db?host={}", "mysql://me:secret@/db"])
def test_a_database_out_of_reach_is_named_without_its_password(given, tmp_path):
    with pytest.raises(Unavailable) as caught:
        Store(given.format(tmp_path))
    assert "secret" not in str(caught.value) and "sql" in str(caught.value).lower()
