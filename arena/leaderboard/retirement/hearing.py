"""The votes that a review decides on, with whom to trust and which doubts are dismissed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from arena.leaderboard.compute.inputs import RatingInputs
from arena.leaderboard.compute.rigging import trust_in
from arena.leaderboard.retirement.risk import deciding_votes
from arena.leaderboard.vote_cache.loading import VoteCache
from ratings import Battles
from ratings.arrays import Flags
from ratings.integrity import Dismissal, Review, Trust


@dataclass(frozen=True, eq=False)
class Hearing:
    """`only` narrows it to some of the counted votes, such as those of one tag."""

    vote_cache: VoteCache
    inputs: RatingInputs
    only: Flags | None = None

    @cached_property
    def votes(self) -> VoteCache:
        return deciding_votes(self.vote_cache, self.inputs)

    @cached_property
    def battles(self) -> Battles:
        rows = self.votes.counted.copy()
        if self.only is not None:
            rows[self.votes.counted] = self.only
        return self.votes.uncapped_battles(rows)

    @cached_property
    def trust(self) -> Trust:
        return trust_in(self.votes, self.battles)

    @cached_property
    def review(self) -> Review:
        dismissals = {
            doubt.model: Dismissal(
                *self.vote_ids.searchsorted([doubt.first_vote, doubt.last_vote + 1]).tolist()
            )
            for doubt in self.inputs.doubts
            if doubt.last_vote is not None
        }
        return Review(self.battles, self.trust, self.inputs.policy, dismissals)

    def take_disputes_of(self, part: "Hearing") -> None:
        for model, shift in part.review.disputes.items():
            row = int(self.vote_ids.searchsorted(part.vote_ids[shift.row]))
            self.review.disputes.setdefault(model, replace(shift, row=row))

    @property
    def vote_ids(self) -> NDArray[np.int64]:
        """The vote behind each row of the battles."""
        return self.votes.counted_ids if self.only is None else self.votes.counted_ids[self.only]
