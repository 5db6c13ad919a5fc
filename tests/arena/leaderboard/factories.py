"""Many votes at once, and the workers' jobs run in place."""

import itertools
import uuid

from django.utils import timezone

from arena.battles.models import Battle, Conversation, Vote, VoteChange
from arena.leaderboard.compute.recompute import recompute_ratings, refit_bases
from arena.leaderboard.models import Progress
from arena.leaderboard.pages.forms import BoardForm
from arena.leaderboard.standings import latest_snapshot
from arena.leaderboard.tasks import THROTTLED_JOBS
from arena.submissions.external import external_models
from arena.submissions.models import Submission
from tests.arena.battles.factories import make_voter


def make_external(*names):
    keys = external_models(names)
    return [Submission.objects.get(pk=keys[name]) for name in names]


def play(a, b, wins=0, losses=0, ties=0, *, voters=None, live=False, **columns):
    """Votes on `a` against `b`. The voters take turns, and each sees the same mix of outcomes."""
    outcomes = ["a"] * wins + ["b"] * losses + ["tie"] * ties
    if live and voters is None:
        voters = [make_voter() for _ in range(10)]
    casters = list(itertools.islice(itertools.cycle(voters or [None]), len(outcomes)))
    if live:  # Spread evenly over time, as a run of wins and then one of losses is a shift.
        times = [(n + 0.5) / count for count in (wins, losses, ties) for n in range(count)]
        order = sorted(range(len(times)), key=times.__getitem__)
        outcomes, casters = ([column[n] for n in order] for column in (outcomes, casters))
    battles = _battles(a, b, casters) if live else [None] * len(outcomes)
    votes = Vote.objects.bulk_create(
        Vote(
            key=uuid.uuid4().hex,
            battle=battle,
            submission_a=a,
            submission_b=b,
            outcome=outcome,
            voter=voter,
            **columns,
        )
        for outcome, voter, battle in zip(outcomes, casters, battles, strict=True)
    )
    VoteChange.objects.bulk_create(VoteChange(vote=vote) for vote in votes)
    return votes


def run_jobs():
    """What the workers would do over the next seconds, until nothing is left to do."""
    for _ in range(10):
        Progress.objects.update(rest_until=timezone.now())
        refit_bases()
        changed = recompute_ratings()
        waiting = [each for each in THROTTLED_JOBS.values() if each.is_waiting(latest_snapshot())]
        if not changed and not waiting:
            return
        for each in waiting:
            each.run()
    raise AssertionError("The jobs never came to rest.")


def ratings(**filters):
    """The published rows by submission id, in order."""
    form = BoardForm(filters)
    assert form.is_valid(), form.errors
    return {row.submission_id: row for row in form.board().rows()}


def _battles(a, b, voters):
    conversations = Conversation.objects.bulk_create(Conversation(voter=each) for each in voters)
    return Battle.objects.bulk_create(
        Battle(conversation=each, submission_a=a, submission_b=b, probability=1, complete_turns=1)
        for each in conversations
    )
