"""Battles gathered one at a time."""

from array import array

import numpy as np

from ratings.arrays import Floats
from ratings.battles import UNKNOWN_VOTER, Battles


class Collector:
    """Packed arrays hold a vote in 20 bytes."""

    def __init__(self) -> None:
        self.models: dict[str, int] = {}
        self._voters: dict[str, int] = {}
        self._a, self._b, self._voter = array("i"), array("i"), array("i")
        self._score = array("d")

    def add(self, model_a: str, model_b: str, score: float, voter: str) -> None:
        models, voters = self.models, self._voters
        self._a.append(models.setdefault(model_a, len(models)))
        self._b.append(models.setdefault(model_b, len(models)))
        self._score.append(score)
        self._voter.append(voters.setdefault(voter, len(voters)) if voter else UNKNOWN_VOTER)

    def battles(self, style: Floats | None = None) -> Battles:
        return Battles(
            models=tuple(self.models),
            a=np.asarray(self._a),
            b=np.asarray(self._b),
            score=np.asarray(self._score),
            voter=np.asarray(self._voter) if self._voters else None,
            voters=tuple(self._voters),
            style=style,
        )
