"""What a quick fit needs to know of the past."""

import io
import json
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from ratings.arrays import Flags, Floats


@dataclass(frozen=True, eq=False)
class Summary:
    """All the votes that involve a past model, as the `models` of today see them.

    `estimates` holds the k strengths, then any style weights: n in all. At those estimates, the
    past votes have this `gradient` (n), `information` (n, n) and `scatters` (3, n, n).
    `records` (k, 3) counts wins, ties and losses against past models, and `level_variances`
    (3, k) is what the uncertain mean of all models adds to each variance, in Elo².

    The `past_` arrays describe the past models of the same group. `past_response` (past, n) says
    how their strengths follow the estimates. `anchor` is a place among current, then past models.
    """

    models: tuple[str, ...]
    estimates: Floats
    gradient: Floats
    information: Floats
    scatters: Floats
    records: Floats
    level_variances: Floats
    past_strengths: Floats
    past_response: Floats
    past_settled: Flags
    past_ratings: Floats
    past_margins: Floats
    style_scale: Floats
    dropped: tuple[int, ...]
    group: int
    min_battles: int
    against_current: bool
    anchor: int | None
    level: float

    def with_newcomers(self, models: tuple[str, ...]) -> Self:
        """Of these the past says nothing."""
        size = len(self.models)

        def padded(array: Floats, *axes: int) -> Floats:
            for axis in axes:
                array = np.insert(array, [size] * len(models), 0, axis=axis)
            return array

        if not models:
            return self
        start = [self.estimates[:size].mean()] * len(models)
        shared = np.repeat(self.level_variances.mean(axis=1, keepdims=True), len(models), axis=1)
        is_past = self.anchor is not None and self.anchor >= size
        return replace(
            self,
            models=self.models + models,
            estimates=np.r_[self.estimates[:size], start, self.estimates[size:]],
            gradient=padded(self.gradient, 0),
            information=padded(self.information, 0, 1),
            scatters=padded(self.scatters, 1, 2),
            records=padded(self.records, 0),
            level_variances=np.hstack([self.level_variances, shared]),
            past_response=padded(self.past_response, 1),
            anchor=None if self.anchor is None else self.anchor + is_past * len(models),
        )

    def to_bytes(self) -> bytes:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays = {name: each for name, each in values.items() if isinstance(each, np.ndarray)}
        stream = io.BytesIO()
        rest = json.dumps({name: each for name, each in values.items() if name not in arrays})
        np.savez(stream, allow_pickle=False, rest=rest, **arrays)
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> Self:
        values = dict(np.load(io.BytesIO(data), allow_pickle=False))
        for name, each in json.loads(str(values.pop("rest"))).items():
            values[name] = tuple(each) if isinstance(each, list) else each
        return cls(**values)
