from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays, scalar_dtypes

from features.trips.describe import describe
from features.trips.ragged import Ragged
from features.trips.trip import SPEED, Logging, Trip
from pipeline.runtime.records import decoded, encoded
from pipeline.store.trips import trips_from_bytes, trips_to_bytes


@pytest.mark.parametrize("compress", [False, True])
@given(arrays(scalar_dtypes(), array_shapes(min_dims=0, min_side=0)))
def test_a_record_comes_back_as_it_was(compress, array):
    rest = {"words": ["array", ("é", None)], "counts": Counter(a=2), "pairs": {("a", "b")}, "number": 2**63 + 1}
    found = decoded(encoded(rest | {"ragged": Ragged(array, np.arange(3))}, compress=compress))
    values = found.pop("ragged").values
    assert (values.dtype, values.shape, values.tobytes()) == (array.dtype, array.shape, array.tobytes())
    assert found == rest


def test_only_the_projects_own_classes_are_made():
    @dataclass
    class Foreign:
        command: str

    with pytest.raises(ValueError, match="no record of this project"):
        decoded(encoded(Foreign("x")))


@given(arrays(np.int32, (7, 2)))
def test_stored_trips_lose_nothing(track_cm):
    speed = {"recorded": {SPEED: np.float32([1, np.nan, 2])}, "logging": {SPEED: Logging(2, 0.25)}}
    trips = describe(
        [Trip("a", track_cm / 100, np.arange(7) > 2), Trip("b", problem="bad"), Trip("c", **speed)]
    ).given()
    assert encoded(trips_from_bytes(trips_to_bytes(trips))) == encoded(trips)
