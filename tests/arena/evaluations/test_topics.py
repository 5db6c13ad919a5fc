from datetime import timedelta

import pytest
from django.utils import timezone

from arena.battles.models import Vote, Voter
from arena.evaluations.configuration import update_setup
from arena.evaluations.topics import label_topics
from arena.submissions.models import Submission
from tests.arena.battles.factories import make_battle, make_vote, make_voter
from tests.arena.leaderboard.factories import make_external, ratings, run_jobs
from tests.arena.submissions.factories import make_submission


@pytest.fixture
def vote_on(db):
    pair = make_external("a", "b")

    def vote(prompt, voter=None, **columns):
        battle = make_battle(*pair, voter=voter, turns=[(prompt, "Yes.", "No.")])
        return make_vote(*pair, battle=battle, voter=voter, **columns)

    return vote


@pytest.fixture
def judge(db, server):
    server.script("judge", respond=lambda body: "Topic: **Math**" if "2+2" in str(body) else "Hm.")
    update_setup({"judge_endpoint": {"base_url": server.base_url, "model": "judge"}}, actor=None)


def topics():
    label_topics()
    return list(Vote.objects.order_by("pk").values_list("topic", flat=True))


def test_the_judges_topic_has_a_board(judge, vote_on):
    vote_on("What is 2+2?")
    vote_on("Hello.")
    assert topics() == ["math", ""]
    run_jobs()
    assert ratings(topic="math")["a"].num_battles == 1


def test_without_a_judge_votes_have_no_topic(vote_on):
    vote_on("What is 2+2?")
    assert topics() == [None]


def test_a_vote_waits_out_the_judges_outage(judge, vote_on, server):
    vote_on("What is 2+2?")
    server.script("judge", status=401)
    assert topics() == [None]
    server.script("judge", text="math")
    assert topics() == ["math"]


def test_old_votes_are_not_sent_to_the_judge(judge, vote_on):
    vote_on("What is 2+2?", created_at=timezone.now() - timedelta(days=2))
    assert topics() == [None]


def test_only_so_many_votes_a_day_get_a_topic(judge, vote_on, settings):
    settings.RINGSIDE_TOPICS_PER_DAY = 1
    vote_on("What is 2+2?")
    vote_on("And 2+2+2?")
    label_topics()
    assert set(topics()) == {"math", None}


def test_a_developers_judge_reads_no_products_prompt(server, vote_on):
    server.script("theirs", text="math")
    update_setup({"judge": make_submission("theirs", url=server.base_url)}, actor=None)
    Submission.objects.update(is_internal_developer=False)
    vote_on("What is 2+2?", make_voter(kind=Voter.Kind.PRODUCT))
    vote_on("What is 3+3?", make_voter())
    assert topics() == [None, "math"]
