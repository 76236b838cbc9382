"""Reasons are true of the trip, on drives whose every figure is known by construction."""

import re
from dataclasses import replace
from datetime import datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pytest

from features.families.table import feature_columns
from features.trips.describe import describe
from features.trips.trip import POSITION, SPEED, Logging, Trip
from models.assessment import Assessor
from models.comparison import Forest, Plan, Strangers
from models.pool import styled
from models.ranks import learn_ranks
from models.reasons import explain
from models.reasons.habits import habits_of
from models.reasons.question import Question
from models.scorers import scorer_named
from models.scorers.style.words import figures

OWN, STRANGERS = 24, 60
MONDAY_8AM = datetime(2024, 3, 4, 8)


def drive(braking=1.0, push=1.0, top=20.0, *, north_m=0.0, start=None, jitter_m=0.0, recorded=False, pedal=0.0, seed=0):
    """Four times eastward from rest to `top` m/s and back, at these rates in m/s²."""
    rng = np.random.default_rng(seed)
    hop = np.r_[np.zeros(8), np.arange(0, top, push), np.full(20, top), np.arange(top, 0, -braking)]
    speed = np.r_[np.tile(hop, 4), np.zeros(8)]
    xy_m = np.c_[speed.cumsum(), np.zeros(len(speed))] + rng.normal(0, jitter_m + 0.01, (len(speed), 2))
    channels = {SPEED: speed} if recorded or pedal else {}
    if pedal:
        channels["gas"] = pedal * (np.gradient(speed) > 0) + rng.normal(5, 0.3, len(speed))
    return Trip(
        "t",
        xy_m - xy_m[0],
        np.ones(len(speed), bool),
        np.c_[xy_m + [1050, 1050 + north_m], np.zeros(len(speed))],
        start,
        start and start + timedelta(seconds=len(speed)),
        recorded={name: values.astype("f4") for name, values in channels.items()},
        logging=dict.fromkeys([POSITION, *channels], Logging()),
    )


def habit(trip, name):
    return next((each.values[0] for each in habits_of(describe([trip])) if each.name == name), np.nan)


def question_of(scorers, suspect, **logged):
    """The last trip of a driver who brakes gently, and leaves one place each Monday at eight."""
    rng = np.random.default_rng(0)

    def someone(i, braking, **how):
        varied = {"push": rng.uniform(0.9, 1.3), "top": rng.uniform(19, 21), "seed": i}
        start = MONDAY_8AM + timedelta(weeks=i)
        return drive(braking * rng.uniform(0.9, 1.1), start=start, **varied, **logged | how)

    own = describe([*(someone(i, 1) for i in range(OWN)), suspect])
    harder = {"pedal": 2 * logged["pedal"]} if "pedal" in logged else {}
    others = describe([someone(OWN + i, 2, north_m=50_000 + 999 * i, **harder) for i in range(STRANGERS)])
    ranks = {name: learn_ranks(np.r_[table, own.features[name]], name) for name, table in others.features.items()}
    own, others = (styled(trips, ranks, in_parts=False) for trips in (own, others))
    assessor = Assessor(own, Strangers.of(others, own, 1, 0), Plan(scorers, STRANGERS, STRANGERS, Forest(30, 6, 2), 0))
    found, rows = assessor.assess(), np.arange(OWN + 1)
    return Question(own, found.evidence, found.probes, rows, rows[:-1], rows, rows[-1:], assessor)


def said(question, row=OWN):
    (name,) = question.assessor.plan.scorers
    topics = scorer_named(name).explain(name, question)
    return {reason.text: reason.side for topic in topics for reason in topic.reasons.get(row, ())}


def side_of(pattern, reasons):
    (side,) = [side for text, side in reasons.items() if re.fullmatch(pattern, text)]
    return side


class TestHabits:
    @pytest.mark.parametrize("recorded", [False, True])
    def test_figures_are_those_of_the_drive(self, recorded):
        trip = drive(braking=2, push=1, recorded=recorded)
        assert habit(trip, "braking") == pytest.approx(2 * 5 * 3.6, abs=1.5)
        assert habit(trip, "acceleration") == pytest.approx(1 * 5 * 3.6, abs=0.2)
        assert habit(trip, "speed") == pytest.approx(72, abs=0.2)
        assert habit(trip, "pulling away") == pytest.approx((2 + 8) * 3.6, abs=0.2)  # 2 m/s is the first over 5 km/h
        assert np.isnan(habit(trip, "cornering"))

    def test_jitter_does_not_pass_for_acceleration(self):
        shaky = drive(jitter_m=1.0)
        second_by_second = np.abs(np.diff(np.hypot(*np.diff(shaky.xy_m, axis=0).T)))
        assert np.quantile(second_by_second, 0.9) > 3.5
        assert habit(shaky, "acceleration") / 5 / 3.6 == pytest.approx(1, abs=0.15)

    def test_nothing_is_read_from_a_slow_logger(self):
        assert habits_of(describe([replace(drive(), logging={POSITION: Logging(10.0)})])) == []

    def test_a_trips_figures_owe_nothing_to_its_neighbours(self):
        cut = [replace(t, xy_m=t.xy_m[20:-30], observed=t.observed[20:-30], world_m=None) for t in (drive(), drive(3))]
        for each in habits_of(describe(cut)):
            np.testing.assert_array_equal(each.values, [habit(trip, each.name) for trip in cut])

    def test_every_habit_stands_for_some_of_the_models_features(self):
        for each in habits_of(describe([drive(pedal=20)])):
            assert any(re.search(each.features, name) for name in feature_columns(each.channel[0])), each.name


class TestDriving:
    @pytest.mark.parametrize("scorer", ["kernel", "logistic"])
    def test_the_habit_that_the_model_objects_to_comes_before_an_odder_one(self, scorer):
        """Nobody else drives so fast either, so its speed does not make it look like a stranger's."""
        whole, first, *_ = said(question_of((scorer,), drive(braking=2, push=1.1, top=27))).items()
        assert re.match(rf"Its driving as a whole fits this driver worse than all {OWN} usual trips", whole[0])
        braking = (
            "Brakes harder, by GPS: its loss of speed in 5 s of firm braking is 36 km/h, usually 1[67] to (19|20)."
        )
        assert re.fullmatch(braking, first[0]) and whole[1] == first[1] == "against"

    def test_a_usual_trip_speaks_for_the_driver(self):
        reasons = said(question_of(("kernel",), drive(braking=1, push=1.1)))
        assert set(reasons.values()) == {"for"}
        assert side_of("Usual in braking, acceleration, .* and speed.", reasons) == "for"

    def test_a_habit_that_no_model_was_asked_about_is_only_described(self):
        question = replace(question_of(("kernel",), drive(braking=2)), closely=np.empty(0, int))
        assert side_of("Brakes harder.*", said(question)) == "neither"

    def test_recorded_speed_and_channels_go_by_their_own_names(self):
        reasons = said(question_of(("kernel",), drive(braking=2, push=1.1, pedal=40), pedal=20))
        assert side_of("Brakes harder, by recorded speed: .*", reasons) == "against"
        assert side_of("“gas” is higher: its typical “gas” while speeding up is 45, usually 25.", reasons)

    def test_a_trip_logged_another_way_is_not_measured_against_the_rest(self):
        assert not any("Brakes" in text for text in said(question_of(("kernel",), drive(2, recorded=True))))


class TestPlaces:
    def test_new_roads_places_and_hour(self):
        reasons = said(question_of(("places",), drive(north_m=5000, start=datetime(2023, 3, 5, 3, 15))))
        assert set(reasons.values()) == {"against"} and len(reasons) == 4
        assert side_of("0% of its route is on roads that usual trips take; for those trips it is 100%.", reasons)
        assert side_of("Starts 5.0 km from any place where a usual trip .* on 0 of those 24 trips.", reasons)
        assert side_of(f"Starts at 03:15 at a weekend; 0 of {OWN} usual trips start within an hour .*", reasons)

    def test_a_usual_trip_is_not_counted_for_itself(self):
        reasons = said(question_of(("places",), drive(north_m=5000)), row=0)
        assert side_of(f"Starts within 200 m of where {OWN - 1} usual trips start or end.", reasons) == "for"
        assert side_of(f"Starts at 08:00 on a weekday; {OWN - 1} of {OWN - 1} usual trips .*", reasons) == "for"


@pytest.mark.parametrize(("column", "first"), [("kernel.score", "Its driving"), ("places.usual_hour_1.5", "Starts at")])
def test_what_the_judge_minds_comes_first(column, first):
    question = question_of(("kernel", "places"), drive(braking=2, north_m=5000, start=datetime(2023, 3, 5, 3, 15)))
    judge = SimpleNamespace(log_ratios=lambda evidence, folds: {"all": evidence[column]})
    assert explain(question, judge).reasons[OWN][0].text.startswith(first)


def test_a_figure_never_seems_to_equal_the_span_that_it_is_outside():
    assert figures(0.512, 0.3, 0.508, whole=False) == ["0.512", "0.300", "0.508"]
    assert figures(1234.4, 20, 900, whole=False) == ["1,234", "20", "900"]
