"""How one person drives one route: their habits, the day's traffic, and the car's position each second."""

from typing import NamedTuple

import numpy as np
from numba import njit

from pipeline.simulator.roads import STEP_M, Route


class Habits(NamedTuple):
    """What sets one driver apart from another on the same road."""

    speeding: float  # cruising speed over the road's limit
    acceleration_mps2: float  # from rest
    braking_mps2: float
    cornering_mps2: float
    eagerness_per_s: float  # share of the gap to the wanted speed closed in a second
    unsteadiness: float  # relative wander of the cruising speed
    idling_s: float  # mean wait between parking and switching off
    traffic: float  # how busy the roads are when they drive; 1 is ordinary


TYPICAL = np.array(Habits(1.0, 1.45, 1.1, 2.5, 0.28, 0.11, 40.0, 1.0))
# Deviations of each habit's logarithm. Their ratio sets how hard it is to tell drivers apart by style.
BETWEEN_DRIVERS = np.array(Habits(0.11, 0.3, 0.3, 0.26, 0.3, 0.35, 0.5, 0.35))
BETWEEN_TRIPS = np.array(Habits(0.04, 0.07, 0.07, 0.07, 0.12, 0.2, 0.3, 0.45))

TOP_SPEED_MPS = 48.0  # where the engine has no acceleration left
CRAWL_MPS = 1.5  # the slowest that anyone takes a bend or a car park
CAR_PARK_M = 60.0  # mean length of the slow stretch at each end
STOP_LINE_M = 20.0  # before the middle of a junction
MEAN_WAIT_S = 20.0
QUEUES_PER_M = 0.0002  # stops between junctions, in ordinary traffic
WANDER_MEMORY_S = 15.0
SHORTEST_S = 240  # leaves, after trimming, about the shortest trip of the competition
LONGEST_S = 1800  # the competition has no longer trip


def draw_habits(rng: np.random.Generator) -> Habits:
    return Habits(*TYPICAL * rng.lognormal(0, BETWEEN_DRIVERS))


@njit(cache=True)
def wander(white: np.ndarray, memory_s: float) -> np.ndarray:
    """Turn white noise at 1 Hz into noise of the same size that changes over about `memory_s`."""
    keep = np.exp(-1 / memory_s)
    fresh, slow = np.sqrt(1 - keep**2), white.copy()
    for second in range(1, len(slow)):
        slow[second] = keep * slow[second - 1] + fresh * white[second]
    return slow


def drive(route: Route, usual: Habits, rng: np.random.Generator) -> np.ndarray:
    """The car's true position each second, from pulling away to switching off."""
    habits = Habits(*np.array(usual) * rng.lognormal(0, BETWEEN_TRIPS))
    along_m = STEP_M * np.arange(len(route.path_m))
    length_m = along_m[-1]

    cruise_mps = route.limit_mps * habits.speeding * habits.traffic**-0.1
    bend_mps = np.sqrt(habits.cornering_mps2 / (route.curvature_per_m + 1e-6))
    leaving_m, arriving_m = rng.exponential(CAR_PARK_M, 2)
    cruise_mps[(along_m < leaving_m) | (along_m > length_m - arriving_m)] = CRAWL_MPS * rng.uniform(1, 3)
    # Brake in time for whatever lies ahead: v² may fall by no more than 2·braking·distance.
    room = 2 * habits.braking_mps2 * along_m
    allowed = np.minimum(1.25 * cruise_mps, np.maximum(bend_mps, CRAWL_MPS)) ** 2
    ceiling_mps = np.sqrt(np.minimum.accumulate((allowed + room)[::-1])[::-1] - room)

    red = rng.random(len(route.stop_chance)) < route.stop_chance * np.sqrt(habits.traffic)
    queues_m = rng.uniform(0, length_m, rng.poisson(QUEUES_PER_M * length_m * habits.traffic**2))
    stops_m = np.sort(np.concatenate([route.junction_at_m[red] - STOP_LINE_M, queues_m, [length_m]]))
    waits_s = rng.exponential(MEAN_WAIT_S, len(stops_m))
    waits_s[-1] = rng.exponential(habits.idling_s)
    whim = np.exp(habits.unsteadiness * wander(rng.normal(size=LONGEST_S), WANDER_MEMORY_S))
    return np.interp(_travel(cruise_mps, ceiling_mps, stops_m, waits_s, whim, habits), along_m, route.path_m)


@njit(cache=True)
def _travel(
    cruise_mps: np.ndarray,
    ceiling_mps: np.ndarray,
    stops_m: np.ndarray,
    waits_s: np.ndarray,
    whim: np.ndarray,
    habits: Habits,
) -> np.ndarray:
    """Metres driven by each second, until the wait at the last stop is over or `whim` runs out."""
    driven_m = np.empty(len(whim))
    at_m = speed_mps = pedal_mps2 = waited_s = 0.0
    stop = 0
    for second in range(len(whim)):
        driven_m[second] = at_m
        if stop == len(stops_m):
            if second >= SHORTEST_S:
                return driven_m[:second]
        elif at_m >= stops_m[stop]:
            speed_mps = pedal_mps2 = 0.0
            waited_s += 1
            if waited_s >= waits_s[stop]:
                stop, waited_s = stop + 1, 0.0
        else:
            ahead = min(int((at_m + speed_mps) / STEP_M), len(cruise_mps) - 1)
            wanted_mps2 = habits.eagerness_per_s * (cruise_mps[ahead] * whim[second] - speed_mps)
            power_mps2 = habits.acceleration_mps2 * (1 - speed_mps / TOP_SPEED_MPS)
            pedal_mps2 += 0.6 * (min(max(wanted_mps2, -habits.braking_mps2), power_mps2) - pedal_mps2)
            # The speed from which braking, begun a second later, ends at the stop line.
            braking = habits.braking_mps2
            stopping_mps = np.sqrt(braking**2 / 4 + 2 * braking * (stops_m[stop] - at_m)) - braking / 2
            next_mps = max(min(speed_mps + pedal_mps2, ceiling_mps[ahead], stopping_mps), 0.3)
            pedal_mps2, speed_mps = next_mps - speed_mps, next_mps
            at_m += speed_mps
    return driven_m
