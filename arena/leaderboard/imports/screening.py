"""Finding the voters who seem to rig the votes of an import."""

from array import array
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np

from arena.battles.exclusions import ban_voter, flag_voter
from arena.battles.models import Voter
from arena.leaderboard.imports.models import VoteImport
from ratings import Battles
from ratings.battles import UNKNOWN_VOTER
from ratings.formats import Vote
from ratings.integrity import find_riggers


class Screening:
    """Keeps 28 bytes of each vote."""

    def __init__(self) -> None:
        self._models: dict[str, int] = {}
        self._voters: dict[str, int] = {}
        self._a, self._b, self._voter = array("i"), array("i"), array("i")
        self._score, self._key = array("d"), array("q")

    def add(self, votes: Iterable[Vote]) -> None:
        models, voters = self._models, self._voters
        for vote in votes:
            if not vote.excluded_reason:
                self._a.append(models.setdefault(vote.model_a, len(models)))
                self._b.append(models.setdefault(vote.model_b, len(models)))
                self._voter.append(
                    voters.setdefault(vote.voter, len(voters)) if vote.voter else UNKNOWN_VOTER
                )
                self._score.append(vote.score_a)
                self._key.append(hash(vote.key))

    def flags(self) -> list[dict[str, Any]]:
        if not self._voters:
            return []
        # A vote that is in two of the files is evidence only once.
        rows = np.sort(np.unique(self._key, return_index=True)[1])
        battles = Battles(
            models=tuple(self._models),
            a=np.asarray(self._a)[rows],
            b=np.asarray(self._b)[rows],
            score=np.asarray(self._score)[rows],
            voter=np.asarray(self._voter)[rows],
            voters=tuple(self._voters),
        )
        cleared = Voter.objects.filter(kind=Voter.Kind.IMPORTED).exclude(cleared_at=None)
        flags = find_riggers(battles, cleared=set(cleared.values_list("name", flat=True)))
        return [asdict(flag) | {"reason": flag.reason} for flag in flags]


def act_on_flags(vote_import: VoteImport) -> None:
    """A flag only reports an imported voter. It takes a ban to exclude their votes."""
    imported = Voter.objects.filter(kind=Voter.Kind.IMPORTED, scope=0, cleared_at=None)
    for flag in vote_import.flagged:
        if voter := imported.filter(name=flag["voter"]).first():
            evidence = {name: flag[name] for name in flag.keys() - {"voter", "reason"}}
            flag_voter(voter, actor=None, reason=flag["reason"], evidence=evidence)
            if vote_import.exclude_flagged:
                ban_voter(voter, actor=None, reason=f"Flagged in {vote_import}.")
