"""Which sensor's pose the ROS node publishes. It needs no ROS."""

import random
from itertools import pairwise

import pytest
from polarloc._ros.sensor_selector import SensorSelector

MILLISECOND = 10**6


def list_published(events):
    """An event is a time in milliseconds, "lidar" or "radar", and a state."""
    selector = SensorSelector()
    return [
        (time, sensor)
        for time, sensor, state in events
        if selector.select_estimate(time * MILLISECOND, state, is_radar=sensor == "radar")
    ]


def test_the_radar_takes_over_while_the_lidar_is_not_verified():
    lidar_states = ["tracking", "tracking", "predicted", "searching", "tracking"]
    events = []
    for i, state in enumerate(lidar_states):
        events += [(100 * i, "lidar", state), (100 * i + 50, "radar", "tracking")]
    expected = [(0, "lidar"), (100, "lidar"), (250, "radar"), (350, "radar"), (400, "lidar")]
    assert list_published(events) == expected


def test_the_radar_takes_over_from_a_silent_lidar():
    events = [(0, "lidar", "tracking"), *((time, "radar", "tracking") for time in (300, 350))]
    assert list_published(events) == [(0, "lidar"), (350, "radar")]


def test_publishing_continues_after_a_clock_jump():
    events = [(9000, "radar", "tracking"), (0, "lidar", "predicted"), (-10, "lidar", "predicted")]
    assert len(list_published(events)) == 3


@pytest.mark.parametrize("seed", range(10))
def test_published_stamps_ascend_without_long_gaps_at_any_latency(seed):
    generator = random.Random(seed)
    arrivals = []
    for sensor, period in [("lidar", 100), ("radar", 77)]:
        latency = generator.randrange(250)
        for time in range(0, 20_000, period):
            state = generator.choice(["tracking", "predicted", "searching"])
            arrivals.append((time + latency, (time, sensor, state)))
    times = [time for time, _ in list_published(event for _, event in sorted(arrivals))]
    gaps = [later - earlier for earlier, later in pairwise(times)]
    assert min(gaps) > 0
    assert max(gaps) <= 500
