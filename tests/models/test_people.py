from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from scipy.linalg import hadamard
from scipy.stats import multivariate_normal

from features.trips.describe import describe
from features.trips.trip import Trip
from models.people import StyleSpace, find_people, learn_style_space
from models.people.division import honest_tail
from models.people.folder import Folder, Style
from models.people.reference import TAILS
from models.people.splits import _block_sums
from models.people.style import StyleModel
from models.verdicts import DRIVER_INTERVAL

FEATURES, TRIPS = 60, 100
MEANS = np.random.default_rng(0).normal(size=(50, FEATURES)) * np.r_[np.full(8, 1.3), np.full(FEATURES - 8, 0.1)]
MEANS[:3, :8] = 1.4 * hadamard(8)[1:4]  # the folder's three people, about as far apart as two drivers of the fleet
EVERY_THIRD = (np.arange(TRIPS) % 10 < 3).astype(int)[np.random.default_rng(1).permutation(TRIPS)]
ALONE, LAST_30 = np.zeros(TRIPS, int), (np.arange(TRIPS) >= 70).astype(int)


def style_of(person, seed=0):
    return (MEANS[person] + np.random.default_rng(seed).normal(size=(len(person), FEATURES))).astype(np.float32)


@pytest.fixture(scope="module")
def space():
    return learn_style_space([style_of(np.full(80, driver), driver) for driver in range(10, 50)])


def folder_of(space, person, home=None, seed=0, places=True):
    """The arguments of `find_people`: two trips a day, between a home and one of its twelve usual places."""
    rng, home = np.random.default_rng(seed), person if home is None else home
    start_s = 1.7e9 + 43_200 * np.arange(len(person)) + rng.uniform(0, 14_400, len(person))
    trips = []
    for row, at in enumerate(home):
        spots = np.random.default_rng(at).normal(size=(13, 2)) * 2000 + 4000 * at + 50_000
        ends = spots[[0, min(rng.geometric(0.3), 12)]][:: rng.choice([1, -1])] + rng.normal(size=(2, 2)) * 30
        xy_m = np.linspace(*ends, 300)
        world_m = np.c_[xy_m, np.zeros(300)] if places else None
        trips.append(
            Trip(str(row), xy_m - xy_m[0], np.ones(300, bool), world_m, datetime.fromtimestamp(start_s[row], UTC))
        )
    styles = [(space, np.arange(len(person)), space.project(style_of(person, seed)))]
    return describe(trips), styles, np.c_[start_s, start_s + 300], np.full(len(person), -1)


def agreement(people, person):
    return np.mean(people.membership.argmax(axis=1) == person)


@pytest.mark.parametrize("home", [None, ALONE], ids=["neighbour", "household"])
def test_a_second_driver_is_found_with_their_trips_and_share(space, home):
    people = find_people(*folder_of(space, EVERY_THIRD, home))
    assert people.honest_tail < 0.02 and people.log_ratio > 1
    assert people.membership.shape == (TRIPS, 2) and agreement(people, EVERY_THIRD) > 0.95
    low, high = np.quantile(people.share_draws, DRIVER_INTERVAL)
    assert 0.15 < low < 0.32 and 0.28 < high < 0.5
    assert (people.since, people.moved, people.ambiguous) == (-1, -1, False)


def test_one_driver_is_not_referred_even_with_one_off_strangers(space):
    strangers = np.where(np.arange(TRIPS) % 12 == 5, 10 + np.arange(TRIPS) // 12, 0)
    for seed in range(3):
        assert find_people(*folder_of(space, ALONE, seed=seed)).log_ratio < 0
        people = find_people(*folder_of(space, strangers, seed=seed))
        assert people.honest_tail > 0.02
        assert people.unknown[strangers > 0].mean() > 5 * people.unknown[strangers == 0].mean()


@pytest.mark.parametrize("since", [20, 70, 90])
def test_a_handover_is_dated_and_the_earlier_driver_is_the_named_one(space, since):
    person = (np.arange(TRIPS) >= since).astype(int)
    people = find_people(*folder_of(space, person))
    assert abs(people.since - since) <= 1 and agreement(people, person) > 0.97
    assert people.honest_tail < 0.05 and people.moved == -1 and not people.ambiguous


def test_new_places_with_the_old_style_are_a_move(space):
    trips, styles, instant_s, labels = folder_of(space, ALONE, home=LAST_30)
    people = find_people(trips, styles, instant_s, labels)
    assert people.moved == people.new_places == 70 and people.honest_tail > 0.1
    without_style = find_people(trips, [], instant_s, labels)
    assert (without_style.moved, without_style.new_places) == (-1, 70)


def test_a_change_of_logger_is_no_evidence(space):
    trips, [(_, rows, embedding)], instant_s, labels = folder_of(space, LAST_30, home=ALONE)
    styles = [(space, rows[part], embedding[part]) for part in (LAST_30 == 0, LAST_30 == 1)]
    assert find_people(trips, styles, instant_s, labels).honest_tail > 0.1


def test_style_alone_is_enough(space):
    trips, styles, instant_s, labels = folder_of(space, EVERY_THIRD, places=False)
    people = find_people(replace(trips, week_hour=trips.week_hour * np.nan), styles, instant_s * np.nan, labels)
    assert people.honest_tail < 0.05 and agreement(people, EVERY_THIRD) > 0.95


def test_even_halves_are_told_apart_but_not_named(space):
    person = np.random.default_rng(2).permutation(TRIPS) % 2
    people = find_people(*folder_of(space, person))
    assert people.ambiguous and abs(agreement(people, person) - 0.5) > 0.45


def test_a_third_person_is_found(space):
    person = np.random.default_rng(3).permutation(np.repeat([0, 1, 2], [80, 45, 30]))
    people = find_people(*folder_of(space, person))
    assert people.membership.shape[1] == 3 and agreement(people, person) > 0.9


def test_a_large_folder_is_judged_by_a_sample_that_has_its_newest_trips(space):
    person = (np.arange(700) >= 685).astype(int)
    people = find_people(*folder_of(space, person))
    assert people.since == 685 and people.honest_tail < 0.05 and agreement(people, person) > 0.99
    assert find_people(*folder_of(space, 0 * person)).honest_tail > 0.1


def test_labels_are_kept_and_name_the_people(space):
    person = np.random.default_rng(3).permutation(np.repeat([0, 1, 2], [20, 50, 30]))
    trips, styles, instant_s, labels = folder_of(space, person)
    for who in range(3):
        labels[np.flatnonzero(person == who)[:3]] = who
    people = find_people(trips, styles, instant_s, labels)
    assert (people.membership[labels >= 0, labels[labels >= 0]] == 1).all() and not people.unknown[labels >= 0].any()
    assert agreement(people, person) > 0.95 and people.honest_tail == 0 and not people.ambiguous
    assert np.allclose(people.membership.sum(axis=1), 1)


def test_confirming_the_suspected_trips_clears_the_folder(space):
    trips, styles, instant_s, labels = folder_of(space, EVERY_THIRD)
    before = find_people(trips, styles, instant_s, labels)
    labels[np.r_[np.flatnonzero(EVERY_THIRD)[:10], np.flatnonzero(1 - EVERY_THIRD)[:10]]] = 0
    assert find_people(trips, styles, instant_s, labels).log_ratio < before.log_ratio


def test_trips_of_one_outing_count_together(space):
    trips, styles, instant_s, labels = folder_of(space, EVERY_THIRD, places=False)
    instant_s[1::2] = instant_s[::2] + 900
    membership = find_people(trips, styles, instant_s, labels).membership
    assert np.array_equal(membership[::2], membership[1::2]) and membership[:, 0].std() > 0.1


@pytest.mark.parametrize("timed", [True, False])
def test_neither_the_order_of_trips_nor_the_date_matters(space, timed):
    trips, [(_, rows, embedding)], instant_s, labels = folder_of(space, LAST_30)
    instant_s = instant_s if timed else instant_s * np.nan
    order = np.random.default_rng(0).permutation(TRIPS)
    one = find_people(trips, [(space, rows, embedding)], instant_s, labels)
    other = find_people(trips.take(order), [(space, rows, embedding[order])], instant_s[order] + 1e7, labels)
    assert one.log_ratio == other.log_ratio and np.array_equal(one.membership[order], other.membership)
    assert one.since == (order[other.since] if timed else -1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [0, 1, 4, 9, 10, 11, 30])
def test_any_mix_of_missing_clues_and_labels_gives_a_sound_answer(space, size):
    whole, [(_, _, embedding)], whole_s, _ = folder_of(space, EVERY_THIRD[:30])
    rng = np.random.default_rng(size)
    for _ in range(40):
        trips = whole.take(np.arange(size))
        no_place, no_time, no_style, no_label = rng.random((4, size)) < rng.choice([0, 0.5, 0.9, 1], (4, 1))
        week_hour, ends_m = np.where(no_time, np.nan, trips.week_hour), trips.ends_m.copy()
        ends_m[no_place] = np.nan
        scores = embedding[:size][~no_style] * rng.choice([0, 1, 1, 1])
        labels = np.where(no_label, -1, rng.integers(rng.integers(1, 4), size=size))
        instant_s = np.where(no_time[:, None], np.nan, whole_s[:size])
        people = find_people(
            replace(trips, week_hour=week_hour, ends_m=ends_m), [(space, ~no_style, scores)], instant_s, labels
        )
        assert np.isfinite(people.log_ratio) and 0 <= people.honest_tail <= 1
        assert (people.membership >= 0).all() and np.allclose(people.membership.sum(axis=1), 1)
        assert (np.diff(people.share_draws) >= 0).all() and 0 <= people.share_draws[0] <= people.share_draws[-1] <= 1


def test_the_style_gain_is_a_ratio_of_gaussian_likelihoods():
    rng, size = np.random.default_rng(0), 12
    embedding = rng.normal(size=(size, 1)).astype(np.float32)
    nothing = np.full((size, 2, 3), np.nan)
    folder = Folder(np.full(size, 400), None, nothing, nothing[:, 0, 0], nothing[:, :, 0], [])
    route = np.kron(np.eye(4), np.ones((3, 3))).astype(np.float32)
    model = StyleModel.of(
        Style(StyleSpace(None, None, np.array([0.5]), np.ones((2, 1)), 0), np.arange(size), embedding + 1),
        folder,
        route,
    )
    inside = (np.arange(size) < 4) * 1.0
    (mean,), (apart,) = model.expected(inside.mean())
    covariance = np.linalg.pinv(model.precision.astype(float), rtol=1e-5) + 1e5  # the folder's own mean is unknown
    two = multivariate_normal(inside * mean, covariance + apart * np.outer(inside, inside))
    expected = two.logpdf(model.scores[:, 0]) - multivariate_normal(cov=covariance).logpdf(model.scores[:, 0])
    assert model.gains(inside[:, None])[0, 0] == pytest.approx(expected, abs=1e-3)


def test_block_sums_match_slices():
    matrix = np.random.default_rng(0).random((9, 9))
    matrix, bounds = matrix + matrix.T, np.array([0, 2, 3, 7, 9])
    slow = [[matrix[min(a, b) : max(a, b), min(a, b) : max(a, b)].sum() for a in bounds] for b in bounds]
    assert np.allclose(_block_sums(matrix, bounds), slow)


def test_the_tail_passes_through_its_levels_and_keeps_falling():
    reached = -np.log(TAILS)
    assert np.allclose([honest_tail(value, reached) for value in reached], TAILS)
    assert honest_tail(-9, reached) == 1 and honest_tail(10, reached) == pytest.approx(np.exp(-10))


@pytest.mark.parametrize("folders", [2, 3, 10, 40])
def test_a_space_tells_new_drivers_apart_whatever_the_order(folders):
    styles = [style_of(np.full(40, driver), driver) for driver in range(10, 10 + folders)]
    space = learn_style_space(styles)
    scores = np.array([space.project(style_of(np.full(200, driver), driver)) for driver in range(10)])
    assert 0.5 < scores.var(axis=1).mean() < 2.5 and scores.mean(axis=1).var(axis=0)[0] > 0.5
    again = learn_style_space([style[::-1] for style in styles[::-1]])
    assert np.allclose(np.abs(again.directions[:, 0]), np.abs(space.directions[:, 0]), atol=1e-3)


def test_a_lone_folder_gives_a_space_that_says_nothing():
    style = style_of(ALONE)
    assert learn_style_space([style, style[:2]]).project(style).shape == (TRIPS, 0)
