"""Chooses the sensor whose pose is published, when a LiDAR and a radar both give one."""

from dataclasses import dataclass

_STATES = ("searching", "predicted", "tracking")
"""From worst to best."""
_MAX_ESTIMATE_AGE_NS = 300_000_000
"""A sensor that is silent for longer loses its priority. It bounds the gap between two poses."""
_MAX_LATENCY_DIFFERENCE_NS = 10**9
"""A stamp that is further behind the other sensor's is from after a clock jump."""


@dataclass(frozen=True)
class _Estimate:
    time_ns: int
    priority: tuple[int, bool]


class SensorSelector:
    """Prefers the better state, and at equal states the LiDAR, which is more precise."""

    def __init__(self) -> None:
        self._latest: dict[bool, _Estimate] = {}  # By is_radar.
        self._last_published: tuple[bool, int] | None = None

    def select_estimate(self, time_ns: int, state: str, *, is_radar: bool) -> bool:
        """Takes each scan's result, and returns whether to publish it."""
        estimate = self._latest[is_radar] = _Estimate(time_ns, (_STATES.index(state), not is_radar))
        other = self._latest.get(not is_radar, estimate)
        is_other_recent = abs(time_ns - other.time_ns) <= _MAX_ESTIMATE_AGE_NS
        if is_other_recent and other.priority > estimate.priority:
            return False
        if self._last_published:
            was_radar, published_ns = self._last_published
            # Published stamps must ascend, although the sensors' latencies differ.
            if was_radar != is_radar and 0 <= published_ns - time_ns < _MAX_LATENCY_DIFFERENCE_NS:
                return False
        self._last_published = is_radar, time_ns
        return True
