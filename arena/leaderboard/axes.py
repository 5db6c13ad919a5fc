"""Where a value lies on an axis, in percent of its length, and the round values that label it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple, Self

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_TIME_STEPS = (
    *(1, 5, 15, 30),
    *(minutes * _MINUTE for minutes in (1, 2, 5, 15, 30)),
    *(hours * _HOUR for hours in (1, 3, 6, 12)),
    *(days * _DAY for days in (1, 2, 7, 14, 30, 90, 180, 365)),
)
_MARGIN = 0.04
_LOGARITHMIC_FROM = 20


class Tick(NamedTuple):
    percent: str
    label: str


@dataclass(frozen=True)
class Axis:
    start: float
    end: float
    is_time: bool = False
    upwards: bool = False
    # Then `start` and `end` are powers of ten.
    is_logarithmic: bool = False

    @classmethod
    def around(
        cls,
        values: Iterable[float | datetime],
        *,
        upwards: bool = False,
        may_be_logarithmic: bool = False,
    ) -> Self:
        """An axis with a little room beyond the values, of which there must be one."""
        given = list(values)
        is_time = isinstance(given[0], datetime)
        low, high = min(map(_number, given)), max(map(_number, given))
        if is_logarithmic := may_be_logarithmic and 0 < low * _LOGARITHMIC_FROM <= high:
            low, high = math.log10(low), math.log10(high)
        room_for_one_value = _HOUR if is_time else abs(low) / 10 or 1
        margin = (high - low) * _MARGIN or room_for_one_value
        return cls(low - margin, high + margin, is_time, upwards, is_logarithmic)

    def percent(self, value: float | datetime) -> str:
        """Values beyond the axis stop at its ends."""
        place = math.log10(_number(value)) if self.is_logarithmic else _number(value)
        share = min(max((place - self.start) / (self.end - self.start), 0), 1)
        return f"{100 * (1 - share if self.upwards else share):.2f}"

    def ticks(self, at_most: int = 5) -> list[Tick]:
        if self.is_logarithmic:
            return self._decades(at_most)
        step = self._step((self.end - self.start) / at_most)
        steps = range(math.ceil(self.start / step), math.floor(self.end / step) + 1)
        return [Tick(self.percent(n * step), self._label(n * step, step)) for n in steps]

    def _decades(self, at_most: int) -> list[Tick]:
        span = self.end - self.start
        powers = range(math.floor(self.start), math.ceil(self.end), math.ceil(span / at_most))
        values = [factor * 10.0**n for n in powers for factor in ((1, 3) if span < 3 else (1,))]
        shown = (value for value in values if self.start <= math.log10(value) <= self.end)
        return [Tick(self.percent(value), self._label(value, value)) for value in shown]

    def _step(self, at_least: float) -> float:
        if self.is_time and at_least <= _TIME_STEPS[-1]:
            return next(step for step in _TIME_STEPS if step >= at_least)
        power = 10 ** math.floor(math.log10(at_least))
        return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= at_least)

    def _label(self, value: float, step: float) -> str:
        if not self.is_time:
            return f"{value:.{max(0, -math.floor(math.log10(step)))}f}"
        moment = datetime.fromtimestamp(value, UTC)
        if step >= 90 * _DAY:
            return f"{moment:%b %Y}"
        if value % _DAY == 0:
            return f"{moment.day} {moment:%b}"
        return f"{moment:%H:%M}" if step >= _MINUTE else f"{moment:%H:%M:%S}"


def _number(value: float | datetime) -> float:
    return value.timestamp() if isinstance(value, datetime) else value
