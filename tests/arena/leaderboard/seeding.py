"""Puts votes straight into a real site's database. Apps are imported once Django is set up."""

import multiprocessing
import os
import uuid

import django


def inside(site, function, *arguments):
    """Runs a function of an importable module in a process that has this site's settings."""
    with multiprocessing.get_context("spawn").Pool(1, _set_up, [site.environment]) as pool:
        return pool.apply(function, arguments)


def store_imported(votes):
    """Takes the votes of `ratings.formats`."""
    from arena.battles.models import Vote, VoteChange, Voter
    from arena.submissions.external import external_models

    keys = external_models(name for vote in votes for name in (vote.model_a, vote.model_b))
    names = {vote.voter for vote in votes} - {""}
    voters = {name: Voter.objects.create(kind=Voter.Kind.IMPORTED, name=name) for name in names}
    Vote.objects.bulk_create(
        Vote(
            key=uuid.uuid4().hex,
            submission_a_id=keys[vote.model_a],
            submission_b_id=keys[vote.model_b],
            outcome=vote.outcome,
            voter=voters.get(vote.voter),
            category=vote.category,
        )
        for vote in votes
    )
    VoteChange.objects.create(vote=None)


def _set_up(environment):
    os.environ.clear()
    os.environ.update(environment, DJANGO_SETTINGS_MODULE="arena.settings")
    django.setup()


def store_shift(model, rival):
    """Twelve days of even votes, and then three of nothing but losses."""
    from datetime import timedelta

    from django.utils import timezone

    from arena.submissions.models import Submission
    from tests.arena.battles.factories import make_voter
    from tests.arena.leaderboard.factories import play

    a, b = (Submission.objects.get(submission_id=name) for name in (model, rival))
    for hour in range(-360, 0, 3):
        outcome = (2, 1) if hour % 7 < 4 else (1, 2)
        at = timezone.now() + timedelta(hours=hour)
        columns = {"source": make_voter(kind="network"), "created_at": at}
        play(
            a, b, *(outcome if hour < -72 else (0, 5)), live=True, voters=[make_voter()], **columns
        )


def store_defeats(model, *rivals):
    """Live votes, as imported ones retire nothing."""
    from arena.submissions.models import Submission
    from tests.arena.leaderboard.factories import play

    weak, *others = (Submission.objects.get(submission_id=name) for name in (model, *rivals))
    for other in others:
        play(weak, other, 6, 74, live=True)
