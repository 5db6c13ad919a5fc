"""Votes as columns."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from ratings import columns
from ratings.arrays import Column, Flags, Floats, Integers
from ratings.errors import InvalidInput
from ratings.fitting.parallel import run_all

STYLE_FEATURES = ("length", "headers", "lists", "bold")
UNKNOWN_VOTER = UNKNOWN_PROMPT = -1
_ROW_COLUMNS = ("a", "b", "score", "count", "voter", "style", "prompt", "weight")


@dataclass(frozen=True, eq=False)
class Battles:
    """One row for each vote, or for `count` identical votes.

    `a` and `b` are places in `models`, and `score` is a's, from 0 to 1. `voter` is a place in
    `voters`, or -1 where unknown. `style` is (rows, 4): (a - b) / (a + b + 1) of STYLE_FEATURES.
    `prompt` is a number that votes on the same prompt share, or -1 where unknown.
    `weight` is how much each of the row's votes counts in the fit. Win records ignore it.
    """

    models: tuple[str, ...]
    a: Integers
    b: Integers
    score: Floats
    count: Floats | Integers | None = None
    voter: Integers | None = None
    voters: Sequence[Hashable] = ()
    style: Floats | None = None
    prompt: Integers | None = None
    weight: Floats | None = None

    def __post_init__(self) -> None:
        self._check_shapes()
        if not len(self):
            return
        for name, side in (("model_a", self.a), ("model_b", self.b)):
            _require_within(side, 0, len(self.models), f"{name} is missing")
        columns.require(self.a != self.b, "a model cannot battle itself")
        columns.require((self.score >= 0) & (self.score <= 1), "the score is not from 0 to 1")
        if self.count is not None:
            whole = np.isfinite(self.count) & (self.count >= 0) & (self.count == self.count.round())
            columns.require(whole, "count is not a whole number of votes")
        if self.style is not None and not -1 <= self.style.min() <= self.style.max() <= 1:
            columns.require((np.abs(self.style) <= 1).all(axis=1), "style is not from -1 to 1")
        if self.voter is not None:
            _require_within(self.voter, UNKNOWN_VOTER, len(self.voters), "voter is not in voters")
        if self.prompt is not None:
            columns.require(self.prompt >= UNKNOWN_PROMPT, "the prompt's number is below -1")
        if self.weight is not None:
            columns.require(np.isfinite(self.weight) & (self.weight > 0), "weight is not above 0")

    def _check_shapes(self) -> None:
        if len(set(self.models)) != len(self.models):
            raise InvalidInput("Two models have the same name.")
        for name in _ROW_COLUMNS:
            column = getattr(self, name)
            shape = (len(self), len(STYLE_FEATURES)) if name == "style" else (len(self),)
            if column is not None and column.shape != shape:
                raise InvalidInput(f"Column {name} has shape {column.shape}, not {shape}.")

    def __len__(self) -> int:
        return len(self.a)

    @property
    def num_battles(self) -> int:
        return len(self) if self.count is None else int(self.count.sum())

    def mass(self, power: int = 1) -> Floats | Integers | None:
        """Each row's count · weight^power, or None where that is 1 throughout."""
        if self.weight is None:
            return self.count
        return self.weight**power * (1 if self.count is None else self.count)

    @classmethod
    def from_columns(
        cls,
        model_a: Column,
        model_b: Column,
        winner: Column,
        *,
        count: Column | None = None,
        voter: Column | None = None,
        prompt: Column | None = None,
        weight: Column | None = None,
        style_a: Column | None = None,
        style_b: Column | None = None,
    ) -> Self:
        """From lists or NumPy, pandas or Arrow columns.

        A winner is "a", "b", "tie" or "both_bad", or else a's score. A voter may be None.
        So may a prompt, which is any id that the votes on one prompt share, such as its text.
        `style_a` and `style_b` are (rows, 4) counts of STYLE_FEATURES, NaN where unknown.
        """
        jobs: dict[str, Callable[[], Any]] = {
            "a": partial(columns.encode, model_a, "model_a"),
            "b": partial(columns.encode, model_b, "model_b"),
            "score": partial(columns.scores, winner),
        }
        if count is not None:
            jobs["count"] = partial(columns.numbers, count, "count")
        if voter is not None:
            jobs["voter"] = partial(columns.encode, voter, "voter")
        if prompt is not None:
            jobs["prompt"] = lambda: columns.encode(prompt, "prompt").places
        if weight is not None:
            jobs["weight"] = lambda: columns.numbers(weight, "weight").astype(float)
        if len(model_a) and (style_a is not None or style_b is not None):
            jobs["style"] = partial(columns.style_differences, style_a, style_b)
        fields = dict(zip(jobs, run_all(list(jobs.values()), rows=len(model_a)), strict=True))
        models, a, b = columns.model_places(fields.pop("a"), fields.pop("b"))
        if voter is not None:
            fields |= {"voter": fields["voter"].places, "voters": tuple(fields["voter"].values)}
        return cls(models, a, b, **fields)

    @classmethod
    def from_records(cls, records: Iterable[Mapping[str, Any]]) -> Self:
        """From mappings whose keys are the arguments of `from_columns`."""
        rows = list(records)
        unknown_style = (np.nan,) * len(STYLE_FEATURES)

        def column(key: str, default: Any = None) -> list[Any]:
            return [default if row.get(key) is None else row[key] for row in rows]

        defaults: dict[str, Any] = {"count": 1, "weight": 1, "voter": None, "prompt": None}
        defaults |= {"style_a": unknown_style, "style_b": unknown_style}
        optional = {
            key: column(key, default)
            for key, default in defaults.items()
            if any(row.get(key) is not None for row in rows)
        }
        winners = column("winner")
        if len(set(map(type, winners))) > 1:
            winners = [columns.SCORES.get(str(winner), winner) for winner in winners]
        return cls.from_columns(column("model_a"), column("model_b"), winners, **optional)

    def select(self, rows: Flags | Integers | slice) -> Self:
        """The chosen rows, with the same models and voters."""
        present = {name: getattr(self, name) for name in _ROW_COLUMNS}
        return replace(self, **{name: c[rows] for name, c in present.items() if c is not None})

    def without_voters(self, voters: Iterable[Hashable]) -> Self:
        if self.voter is None:
            return self
        excluded = set(voters)
        kept = np.array([*(voter not in excluded for voter in self.voters), True])
        return self.select(kept[self.voter])


def _require_within(places: Integers, low: int, high: int, problem: str) -> None:
    if places.min() < low or places.max() >= high:
        columns.require((places >= low) & (places < high), problem)


class Collector:
    """Packed arrays hold a vote in 24 bytes."""

    def __init__(self) -> None:
        self.models: dict[str, int] = {}
        self._voters: dict[str, int] = {}
        self._a, self._b, self._voter = array("i"), array("i"), array("i")
        self._prompts: dict[Hashable, int] = {}
        self._score, self._prompt = array("d"), array("i")

    def add(
        self, model_a: str, model_b: str, score: float, voter: str, prompt: Hashable = ""
    ) -> None:
        """A blank voter or prompt is unknown."""
        models, voters, prompts = self.models, self._voters, self._prompts
        self._a.append(models.setdefault(model_a, len(models)))
        self._b.append(models.setdefault(model_b, len(models)))
        self._score.append(score)
        self._voter.append(voters.setdefault(voter, len(voters)) if voter else UNKNOWN_VOTER)
        known = prompt not in ("", None)
        self._prompt.append(prompts.setdefault(prompt, len(prompts)) if known else UNKNOWN_PROMPT)

    def battles(self, style: Floats | None = None) -> Battles:
        return Battles(
            models=tuple(self.models),
            a=np.asarray(self._a),
            b=np.asarray(self._b),
            score=np.asarray(self._score),
            voter=np.asarray(self._voter) if self._voters else None,
            voters=tuple(self._voters),
            style=style,
            prompt=np.asarray(self._prompt) if self._prompts else None,
        )
