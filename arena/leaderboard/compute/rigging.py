"""Flags the voters who favour one model beyond chance."""

from dataclasses import asdict

from arena.battles.models import Voter
from arena.battles.voting.exclusions import flag_voter
from ratings import Battles
from ratings.integrity import find_riggers


def flag_riggers(battles: Battles) -> bool:
    """Whether votes were excluded. An imported voter is flagged too, but only as a report."""
    cleared = set(Voter.objects.exclude(cleared_at=None).values_list("pk", flat=True))
    flags = {flag.voter: flag for flag in find_riggers(battles, cleared=cleared)}
    suspects = list(Voter.objects.filter(flagged_at=None).in_bulk(flags).values())
    for voter in suspects:
        flag = flags[voter.pk]
        evidence = {name: value for name, value in asdict(flag).items() if name != "voter"}
        flag_voter(voter, actor=None, reason=flag.reason, evidence=evidence)
    return any(voter.kind != Voter.Kind.IMPORTED for voter in suspects)
