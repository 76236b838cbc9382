from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from features.trips.describe import describe
from features.trips.trip import Trip
from models.comparison import Comparison, Forest, Plan
from models.scorers.places.evidence import FLOOR, SCORER
from models.scorers.places.nearness import END_SCALES_M, cell_users, near_ends

MONDAY = datetime(2024, 3, 4, 8, tzinfo=UTC)


def straight(start, end, hours):
    """On a grid, from x + iy to x + iy."""
    z = np.linspace(start, end, 200) + 5e5 + 5e6j
    begins = MONDAY + timedelta(hours=hours)
    xy_m, world_m = np.c_[(z - z[0]).real, (z - z[0]).imag], np.c_[z.real, z.imag, 0 * z.real]
    return Trip("t", xy_m, np.ones(200, bool), world_m, begins, begins + timedelta(seconds=199))


def evidence(trips):
    own = describe(trips)
    return SCORER.fit(Comparison(own, own.take(np.empty(0, int)), 0, (), Plan((), 0, 0, Forest(0, 0, 0), 0)))[0]


def test_the_kernels_equal_plain_sums():
    rng = np.random.default_rng(0)
    ours, theirs = (
        describe([straight(*rng.normal(0, 400, (2, 2)) @ [1, 1j], rng.uniform(0, 168)) for _ in range(n)])
        for n in (6, 15)
    )
    may_see = rng.random((6, 15)) < 0.7
    found = near_ends(ours, theirs, may_see)
    apart_m = np.linalg.norm(ours.ends_m[:, None, :, None] - theirs.ends_m[None, :, None], axis=4)
    for i, scale_m in enumerate(END_SCALES_M):
        near = may_see[:, :, None, None] / (1 + (apart_m / scale_m) ** 2) ** 2
        journey = np.maximum(near[..., 0, 0] * near[..., 1, 1], near[..., 0, 1] * near[..., 1, 0])
        np.testing.assert_allclose(found.place[:, i], near.max(axis=3).sum(axis=1), rtol=1e-3)
        np.testing.assert_allclose(found.journey[:, i], journey.sum(axis=1), rtol=1e-3)
    users, shared = cell_users(ours.cells, theirs.cells, may_see)
    assert shared.tolist() == [
        [may_see[a, b] * len(np.intersect1d(ours.cells[a], theirs.cells[b])) for b in range(15)] for a in range(6)
    ]
    assert users.tolist() == [
        sum(may_see[a, b] and cell in theirs.cells[b] for b in range(15)) for a in range(6) for cell in ours.cells[a]
    ]


def test_the_way_back_does_not_vouch_for_the_way_there():
    commutes = [straight(0, 3000, 24 * day) for day in range(4)]
    outing = evidence([*commutes, straight(9000j, 12000j, 130), straight(12000j, 9000j, 132)])
    assert outing["known_cells"].tolist() == [1, 1, 1, 1, 0, 0]
    assert outing["same_places_30"][[0, 4]] == pytest.approx(np.log(np.array([3 / 5, 0]) + FLOOR), abs=1e-3)
    assert evidence([*commutes, straight(9000j, 12000j, 130), straight(12000j, 9000j, 160)])["known_cells"][4] == 1
