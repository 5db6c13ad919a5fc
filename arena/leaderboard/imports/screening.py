"""Finding the voters who seem to rig the votes of an import."""

from array import array
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np

from arena.battles.models import Voter
from arena.battles.voting.exclusions import ban_voter, flag_voter
from arena.leaderboard.imports.models import VoteImport
from ratings.battles import Collector
from ratings.formats import Vote
from ratings.integrity import find_riggers


class Screening:
    """Keeps 28 bytes of each vote."""

    def __init__(self) -> None:
        self._votes = Collector()
        self._keys = array("q")

    def add(self, votes: Iterable[Vote]) -> None:
        for vote in votes:
            if not vote.excluded_reason:
                source = vote.network or vote.voter
                self._votes.add(vote.model_a, vote.model_b, vote.score_a, source)
                self._keys.append(hash(vote.key))

    def flags(self) -> list[dict[str, Any]]:
        battles = self._votes.battles()
        if not battles.voters:
            return []
        # A vote that is in two of the files is evidence only once.
        battles = battles.select(np.sort(np.unique(self._keys, return_index=True)[1]))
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
