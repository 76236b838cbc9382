import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from features.trips.describe import describe
from features.trips.path import paths
from features.trips.ragged import Ragged
from models.comparison import Comparison, Forest, Plan
from models.scorers.routes.evidence import SCORER
from models.scorers.routes.neighbours import nearest
from models.scorers.routes.rays import rays
from models.scorers.routes.stretches import aligned, shared_stretches


def road(seed, legs=14):
    """A point every metre along straights joined by rounded corners."""
    rng = np.random.default_rng(seed)
    turns = [np.r_[np.zeros(rng.integers(100, 500)), np.full(30, rng.uniform(-1.6, 1.6) / 30)] for _ in range(legs)]
    return np.cumsum(np.exp(1j * np.cumsum(np.concatenate(turns))))


def driven(metres, seed, speed=11):
    rng = np.random.default_rng(seed)
    z = metres[::speed] * np.exp(1j * rng.uniform(0, 6.28))
    return z + rng.normal(0, 1, len(z)) + 1j * rng.normal(0, 1, len(z))


def evidence(trip_at, own, strangers):
    own, strangers = (describe([trip_at(z) for z in side]) for side in (own, strangers))
    return SCORER.fit(Comparison(own, strangers, len(strangers), (), Plan((), 0, 0, Forest(0, 0, 0), 0)))[0]


@given(st.integers(0, 999), st.booleans(), st.booleans(), st.integers(0, 500), st.integers(7, 18))
def test_a_road_is_found_however_it_is_disguised(trip_at, seed, mirror, reverse, trim, speed):
    again = road(seed)[trim:]
    z = driven((again.conj() if mirror else again)[:: -1 if reverse else 1], seed + 1, speed)
    z[len(z) // 2] += 400
    query, target = (describe([trip_at(v)]).paths for v in (z, driven(road(seed), seed)))
    found = shared_stretches(query, rays(query), target, rays(target))
    best = found[np.argmax(found["last"] - found["first"])]
    assert (best["last"] - best["first"]) * 10 > 0.9 * len(again)
    assert (best["mirror"] < 0, best["target_last"] < best["target_first"]) == (mirror, reverse)
    # The slow check: every aligned point lies beside some point of the other path.
    placed = aligned(query[0]["at_m"][best["first"] : best["last"]], best)
    assert np.median(np.abs(placed[:, None] - target[0]["at_m"]).min(axis=1)) < 8


@given(st.integers(0, 999), st.integers(1, 200), st.integers(1, 6), st.sampled_from([1, 3, 50]))
def test_neighbours_match_a_full_search(seed, size, count, radius):
    rng = np.random.default_rng(seed)
    queries, targets = (rng.integers(-2, 3, (n, 7)).astype(np.float32) * np.float32([4] + [1] * 6) for n in (20, size))
    every = ((queries[:, None] - targets) ** 2).sum(axis=2)
    expected = np.sort(np.c_[every, np.full((20, count), radius**2)], axis=1)[:, :count]
    squares, rows = nearest(queries, targets, count, radius)
    np.testing.assert_array_equal(squares, expected)
    np.testing.assert_array_equal(np.where(rows < 0, radius**2, np.take_along_axis(every, rows, 1)), expected)
    assert all(len(set(row[row >= 0])) == (found < radius**2).sum() for row, found in zip(rows, squares, strict=True))


def test_rays_of_one_corner_worked_by_hand():
    corner = np.r_[np.arange(-300, 0, 10), 1j * np.arange(0, 1000, 10)]
    corner[50:] = corner[50] + (corner[50:] - corner[50]) * -1j  # a second corner, 200 m on, and back to the east
    found = rays(paths(Ragged.of([np.c_[corner.real, corner.imag]])))
    (shape,) = found.shapes[(found.anchors[:, 1] == 30) & (found.shapes[:, 0] < 1000)]
    chord = 360 + 200j
    ahead = np.array([110j, 20 + 200j, 130 + 200j, 240 + 200j]) * abs(chord) / chord
    assert shape[:2] == pytest.approx([abs(chord), -50 * 360 / abs(chord)])
    assert np.abs(shape[2:]) == pytest.approx([50 * 200 / abs(chord), *ahead.imag])


def test_only_repeated_roads_match(trip_at):
    own = [driven(road(1), 0), driven(road(1), 1), driven(road(2), 2)]
    found = evidence(trip_at, own, [driven(road(seed), seed) for seed in range(3, 9)])
    assert found["matched_trips"].tolist() == [1, 1] + [0] * 7
    assert found["best_match"][:3].tolist() == [1, 0, -1]
    assert found["shared_m"][0] == pytest.approx(len(road(1)), rel=0.1)


def test_straight_roads_and_jitter_are_no_evidence(trip_at):
    rng = np.random.default_rng(0)
    straight = [driven(np.arange(6000) + 0j, seed) for seed in range(4)]
    jitter = [rng.normal(0, 5, 900) + 1j * rng.normal(0, 5, 900) for _ in range(4)]
    assert not evidence(trip_at, straight[:2] + jitter[:2], straight[2:] + jitter[2:])["matched_trips"].any()


def test_a_road_that_everyone_uses_counts_for_little(trip_at):
    own = [driven(road(which), seed) for seed, which in enumerate([1, 1, 2, 2])]
    found = evidence(trip_at, own, [driven(road(1), seed) for seed in range(10, 20)])
    assert found["usual_roads"][0] < 0.5 < 3 < found["usual_roads"][2]
