"""Flags the sources that favour or spite one model beyond chance."""

from dataclasses import asdict

import numpy as np
from django.db.models import QuerySet

from arena.battles.models import Voter
from arena.battles.voters import TRUSTED
from arena.battles.voting.exclusions import flag_voter
from arena.leaderboard.vote_cache.loading import VoteCache
from ratings import Battles
from ratings.integrity import Trust, find_riggers


def trust_in(votes: VoteCache, battles: Battles) -> Trust:
    guests = np.ones(len(battles.voters), dtype=bool)
    trusted = Voter.objects.filter(TRUSTED, pk__lt=len(guests)).values_list("pk", flat=True)
    guests[list(trusted)] = False
    return Trust(guests, votes.networks(len(guests)))


def flag_riggers(battles: Battles, trust: Trust) -> bool:
    """Takes live votes, and says whether any were excluded."""
    return _flag(battles, trust, Voter.objects.all())


def report_imported_riggers(battles: Battles) -> None:
    """Their flag excludes nothing, and their votes get no live voter flagged."""
    _flag(battles, None, Voter.objects.filter(kind=Voter.Kind.IMPORTED))


def _flag(battles: Battles, trust: Trust | None, among: QuerySet[Voter]) -> bool:
    cleared = set(Voter.objects.exclude(cleared_at=None).values_list("pk", flat=True))
    flags = {flag.voter: flag for flag in find_riggers(battles, cleared=cleared, trust=trust)}
    suspects = among.filter(flagged_at=None).in_bulk(flags).values()
    for voter in suspects:
        flag = flags[voter.pk]
        evidence = {name: value for name, value in asdict(flag).items() if name != "voter"}
        flag_voter(voter, actor=None, reason=flag.reason, evidence=evidence)
    return bool(suspects)
