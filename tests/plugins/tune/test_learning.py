"""The embedding, transfer between neighbours, and the seed."""

import math
import random
from pathlib import Path

import numpy as np
import pytest
from attrs import evolve

import docc
from docc_sdk.pipeline.scheduler import options
from docc_tune.campaign import Campaign
from docc_tune.learning import training
from docc_tune.learning.holdout import held_out, leaks
from docc_tune.learning.network import Model
from docc_tune.learning.transfer import SEED_MODEL, SEED_NESTS, Experience, adapted, seed_nests
from docc_tune.search.space import Space
from docc_tune.sharing.asking import NEAR
from docc_tune.store.database import Store
from docc_tune.store.notebook import Notebook
from support.tuning import MACHINE, blur, blur_inputs, nest, trial

SPACE = Space([options.JAM, options.THREADS, *options.TILES])


def made(number, is_small):
    """Small nests like one thread, and others a jam. Most features mean nothing."""
    draw = random.Random(number)
    noise = {f"noise{n}": draw.gauss(0, 1) for n in range(12)}
    gains = (1.5, 0.9) if is_small else (0.6, 1.3)
    trials = trial(gains[0], threads="never"), trial(gains[1], jam=4), trial(0.9, tile_0=64)
    return nest(f"n{number}", *trials, work=10.0 if is_small else 20.0, **noise)


@pytest.fixture(scope="module")
def experience():
    nests = [made(number, number % 2) for number in range(60)]
    return Experience(nests, Model.loads(training.train(nests, steps=300).dumps()))


def test_neighbours_like_the_same_recipes(experience):
    for number in range(100, 110):
        new = made(number, number % 2)
        near = [each.features["work"] for _, each in experience.neighbours(new)[:10]]
        assert near == [new.features["work"]] * 10
        assert experience.advise(new, SPACE, 1) == [new.winners[0].choices]


def test_it_abstains_for_a_far_nest_or_a_far_machine(experience):
    new = made(100, True)
    far = evolve(new, features=dict.fromkeys(new.features, 1000.0))
    foreign = evolve(new, machine=evolve(MACHINE, threads=4096))
    for each in (far, foreign):
        assert experience.advise(each, SPACE, 3) == [] and experience.prior(each) is None


def test_the_exact_match_comes_first(experience):
    own = evolve(made(100, True), trials=(trial(1.1, tile_1=8), trial(0.5, threads="never")))
    advice = Experience([*experience.nests, own], experience.model).advise(own, SPACE, 3)
    assert advice[0] == {"tile.1": 8} and {"threads": "never"} not in advice


def test_tiles_scale_with_caches_and_elements_and_foreign_choices_go():
    source, choices = nest("a", itemsize=3), {"tile.0": 64, "jam": 4, "wave": "never"}
    larger = nest("b", itemsize=2, machine=evolve(MACHINE, caches=(64 << 10, 1 << 20)))
    assert adapted(choices, source, larger, SPACE) == {"tile.0": 256, "jam": 4}


def test_machines_are_as_far_apart_as_they_differ():
    others = [evolve(MACHINE, compiler="gcc 14"), *(evolve(MACHINE, threads=n) for n in (4, 64))]
    distances = [MACHINE.distance(each) for each in (MACHINE, *others)]
    assert distances[0] == 0 and np.all(np.diff(distances) > 0)


def test_the_gradients_are_those_of_the_loss(experience):
    weights = {k: v.copy() for k, v in experience.model.weights.items() if "." in k}
    draw = np.random.default_rng(0)
    nests = draw.normal(size=(4, 5, len(experience.model.features)))
    choices = draw.normal(size=(4, 5, len(experience.model.vocabulary)))

    def predicted():
        towers = training.tower(weights, "nest", nests), training.tower(weights, "choices", choices)
        return (towers[0][1] * towers[1][1]).sum(axis=2)

    wanted = predicted() + 0.05
    for name, gradient in training._gradients(weights, nests, choices, wanted).items():
        losses = []
        for step in (1e-6, -2e-6):
            weights[name][0, 0, 0] += step
            losses.append(((predicted() - wanted) ** 2).sum() / 10)
        weights[name][0, 0, 0] += 1e-6
        assert gradient[0, 0, 0] == pytest.approx((losses[0] - losses[1]) / 2e-6, 1e-4, 1e-9)


def blur_by_columns(source, target):
    for y in range(1, source.shape[1] - 1):
        for x in range(1, source.shape[0] - 1):
            target[x, y] = source[x - 1, y] + source[x + 1, y] + source[x, y - 1] + source[x, y + 1]


def record(function, size):
    campaign = Campaign(docc.native(function).workload(*blur_inputs(size)), math.inf)
    lab = campaign.program.lab(campaign.survey()[0][0], math.inf)
    lab.close()
    return lab.record


def test_a_planted_duplicate_is_caught_under_another_name_order_size_and_family():
    tested = evolve(record(blur, 60), family="blurs")
    planted = evolve(record(blur_by_columns, 150), family="innocent")
    kin = nest("kin", family="blurs")
    known = [*seed_nests(), planted, kin]
    assert leaks(known, [tested]) == [planted, kin]
    assert held_out(known, [tested]) == [*seed_nests()]
    assert Experience.gather(Notebook()).neighbours(tested)


def test_the_distance_of_similar_nests_fits_the_scale_of_the_seed():
    vectors = Model.loads(SEED_MODEL.read_bytes()).embed([each.features for each in seed_nests()])
    is_near = np.linalg.norm(vectors[:, None] - vectors, axis=2) <= NEAR
    assert (is_near.sum(axis=1) > 1).mean() > 0.9 and is_near.mean() < 0.3


def test_the_seed_is_small_and_has_no_paths():
    assert SEED_NESTS.stat().st_size + SEED_MODEL.stat().st_size < 5e6
    assert len(seed_nests()) >= 200 and len({each.family for each in seed_nests()}) >= 15
    assert not any("/" in each.name or t.detail for each in seed_nests() for t in each.trials)


def test_train_keeps_weights_that_later_transfers_use(cli, monkeypatch):
    train = training.train
    monkeypatch.setattr(training, "train", lambda nests, progress: train(nests, steps=20))
    with Store.changing() as store:
        store.add(new := made(0, True), new.trials)
    assert f"of {len(seed_nests()) + 1} nests" in cli("db", "train")
    assert "noise0" in Experience.gather(Notebook()).model.features
    with Store.changing() as store:
        store.keep_model(b"no weights")
    with pytest.warns(RuntimeWarning, match="model is not used"):
        assert "noise0" not in Experience.gather(Notebook()).model.features


def test_the_sample_of_a_model_of_version_1_opens():
    model = Model.loads(Path(__file__).with_name("samples").joinpath("model-1.npz").read_bytes())
    small, large = (model.predict({"work": n}, [{"threads": "never"}])[0] for n in (10, 20))
    assert small > 0.2 and large < -0.2
