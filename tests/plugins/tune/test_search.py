"""The search, on functions whose best point is known."""

import math
from itertools import permutations

import numpy as np
import pytest

from docc.choices import Choice
from docc_sdk.pipeline.scheduler import options
from docc_tune.search.bayes import BayesianSearch
from docc_tune.search.space import Space, distances

ORDER = Choice("order.3", tuple(permutations(range(3))), (0, 1, 2), "permutation")
CHOICES = [ORDER, *options.TILES, options.JAM, options.THREADS, options.PREFETCH]


def gain(choices):
    tile, jam = choices.get("tile.0", 0), choices.get("jam", 0)
    logs = [
        0.3 * (choices.get("order.3", (0, 1, 2))[-1] == 0),
        0.3 - 0.1 * abs(math.log2(tile / 256)) if tile else 0,
        0.2 - 0.03 * abs(jam - 6) if jam else 0,
        -0.5 * ("threads" in choices),
    ]
    return math.exp(sum(logs))


def searched(function, seed, count=32, prior=None):
    search, tried = BayesianSearch(Space(CHOICES), seed, prior), []
    while len(tried) < count:
        for choices in search.ask(4):
            search.tell(choices, function(choices))
            tried.append(choices)
    return tried


def test_it_comes_closer_to_the_best_than_random_draws_and_repeats_nothing():
    space, found, drawn = Space(CHOICES), [], []
    for seed in range(4):
        tried = searched(gain, seed)
        assert len({repr(each) for each in tried}) == len(tried)
        found.append(max(map(gain, tried)))
        points = space.sample(np.random.default_rng(seed), 32, space.points([{}]), 0.8)
        drawn.append(max(gain(space.named(each)) for each in points))
    assert np.mean(found) > np.mean(drawn) and max(found) == pytest.approx(math.exp(0.8))


def test_it_learns_where_candidates_fail():
    def failing(choices):
        return None if "tile.1" in choices else gain(choices)

    late = [each for seed in range(4) for each in searched(failing, seed)[16:]]
    assert sum("tile.1" in each for each in late) < len(late) / 5


def test_a_prior_leads_it():
    def prior(candidates):
        return np.log([gain(each) for each in candidates])

    assert max(map(gain, searched(gain, 0, 8, prior))) > 0.9 * math.exp(0.8)


def test_a_prior_that_has_proved_wrong_is_dropped():
    def opposite(candidates):
        return -np.log([gain(each) for each in candidates])

    def asked(prior):
        search = BayesianSearch(Space(CHOICES), 0, prior)
        for choices in ({"threads": "never"}, {"jam": 2}, {"jam": 4}, {"tile.0": 256}):
            search.tell(choices, gain(choices))
        return search.ask(4)

    assert asked(opposite) == asked(None) != asked(lambda each: -opposite(each))


def test_a_small_space_ends():
    search = BayesianSearch(Space([options.THREADS]))
    asked = search.ask(8)
    assert sorted(each["threads"] for each in asked) == ["inner", "never"]
    for each in asked:
        search.tell(each, 1.0)
    assert search.ask(8) == BayesianSearch(Space([])).ask(8) == []


def test_details_are_drawn_only_where_they_matter():
    space = Space([options.PRODUCT])
    points = space.sample(np.random.default_rng(0), 200, space.points([{}]), 0.5)
    named = [space.named(each) for each in points]
    assert {"product": "never"} in named
    assert all(len(each) == 1 for each in named if "product" in each)


def test_near_orders_and_near_sizes_are_close():
    same, swapped, *_, turned = distances(ORDER)[0]
    assert same == 0 < swapped < turned == 1
    assert np.all(np.diff(distances(options.TILES[0])[1, 1:]) > 0)
