"""Failing, or naming oneself, never pays."""

import threading

import pytest
from django.test import Client

from arena.battles.models import Failure, Reply, Vote
from arena.battles.privacy.past_battles import past_conversations
from arena.battles.turns import running
from arena.battles.turns.failures import diagnose
from arena.battles.turns.masks import MASK
from arena.battles.voters import COOKIE_NAME, Visitor
from arena.core.database import in_database_thread
from arena.leaderboard.reply_figures import refresh_reply_figures
from arena.submissions.availability import battle_ready
from arena.submissions.models import Submission
from arena.submissions.recipes import recipe_of
from inference.chat.events import NoAnswer
from inference.errors import ModelFailed, ModelTimedOut
from inference.scoring.best_of import HelperFailed
from tests.arena.api.test_battles import Embedded, events_of
from tests.arena.battles.factories import make_vote
from tests.arena.battles.test_socket import ann, open_tab  # noqa: F401
from tests.arena.submissions.factories import make_submission
from tests.inference.chat.test_events import delta
from tests.inference.scripted import served
from tests.support import async_wait_for

pytestmark = pytest.mark.usefixtures("models")

HARD = "Prove it."


@pytest.fixture
def battle(api, operator):
    return Embedded(api(operator))


def loser_of(vote):
    return (vote.submission_b if vote.outcome == "a" else vote.submission_a).name


@pytest.mark.parametrize(
    "fault",
    [
        {"status": 500},
        {"status": 400},
        {"text": ""},
        {"fail_after": 2},
        {"raw": [delta(content="Well"), delta("content_filter")]},
        {"raw": [delta("length", content="<think>Suppose")]},
    ],
)
def test_a_model_that_only_the_prompt_beat_forfeits(battle, server, fault):
    server.script("marlin", only_for=HARD, **fault)
    response = battle.say(HARD)
    assert (response.status_code, "marlin" in response.text) == (502, False)
    vote = Vote.objects.get()
    assert (loser_of(vote), vote.is_forfeit, vote.counted) == ("marlin", True, True)
    assert vote.voter.name == "ann"
    assert battle_ready().count() == 2


def test_an_outage_is_void_and_the_model_sits_out(battle, server):
    server.script("marlin", status=500)
    assert [battle.say().status_code for _ in range(2)] == [502, 503]
    assert (Failure.objects.get().cause, Vote.objects.count()) == ("outage", 0)


@pytest.mark.parametrize("only_for", [HARD, ""])
def test_the_failure_rate_is_public(battle, server, api, models, only_for):
    for _ in range(3):
        battle.say()
    make_vote(*models[:2])
    refresh_reply_figures()
    server.script("marlin", only_for=only_for, status=500)
    battle.say(HARD)
    refresh_reply_figures()
    rows = api().get("/api/v1/leaderboard/").json()["results"]
    rates = {row["submission_id"]: row["failure_rate"] for row in rows}
    assert rates == {"kestrel_v1": 0, "marlin_v1": 0.25}


def test_a_rate_limit_is_no_forfeit(battle, server):
    server.script("marlin", only_for=HARD, status=429, headers={"Retry-After": "3600"})
    battle.say(HARD)
    assert (Failure.objects.get().cause, Vote.objects.count()) == ("busy", 0)


def test_nobody_wins_when_both_fail(battle, server):
    for model in ("kestrel", "marlin"):
        server.script(model, only_for=HARD, status=500)
    battle.say(HARD)
    assert (Failure.objects.count(), Vote.objects.count()) == (2, 0)


@pytest.mark.parametrize(
    ("dialect", "error", "cause"),
    [
        ("vllm", ModelTimedOut(), None),
        ("vllm", ModelFailed(), None),
        ("vllm", NoAnswer("The reply was empty."), "prompt"),
        ("generic", HelperFailed(), None),
        ("generic", KeyError(), None),
        ("generic", ModelTimedOut(), "prompt"),
    ],
)
async def test_the_arenas_own_faults_are_not_the_models(server, dialect, error, cause):
    assert (await diagnose(served(server, dialect=dialect), error, None)).cause == cause


def test_a_forfeit_shows_on_the_board_so_a_later_vote_on_that_pair_does_not_count(battle, server):
    server.script("marlin", only_for=HARD, status=500)
    battle.say()
    for _ in range(2):
        battle.say(HARD)
    assert "_v1" not in battle.client.get(battle.url).text
    assert not battle.vote("tie").json()["counted"]
    votes = Vote.objects.order_by("pk").values_list("is_forfeit", "excluded_reason")
    assert list(votes) == [(True, ""), (False, "forfeited")]


def test_one_prompt_forfeits_only_so_often_for_one_voter(battle, server, settings):
    settings.RINGSIDE_PROMPT_REPEATS = 2
    server.script("marlin", only_for=HARD, status=500)
    for _ in range(4):
        battle.say(HARD)
    assert [vote.counted for vote in Vote.objects.order_by("pk")] == [True, True, False, False]
    server.script("marlin")
    battle.say(HARD)
    assert battle.vote().json()["counted"]


def test_the_owner_sees_a_forfeit(battle, server, operator):
    server.script("marlin", only_for=HARD, status=500)
    battle.say(HARD)
    client = Client()
    client.force_login(operator)
    assert "By forfeit: this model" in client.get("/submissions/marlin_v1/?tab=battles").text
    assert Reply.objects.values_list("submission__name", "text").get() == ("kestrel", "")


@pytest.mark.django_db(transaction=True)
async def test_the_voter_hears_of_a_failure_before_it_is_settled(open_tab, ann, server):  # noqa: F811
    may_reply = threading.Event()
    server.script("kestrel", until=may_reply)
    server.script("marlin", only_for=HARD, status=500)
    await (await open_tab(ann)).say(HARD, until='data-phase="void"')
    may_reply.set()
    await async_wait_for(lambda: not running._tasks, "the forfeit")
    visitor = Visitor.of({COOKIE_NAME: ann[COOKIE_NAME]}, None)
    assert (await in_database_thread(Vote.objects.get)).is_forfeit
    assert await in_database_thread(lambda: past_conversations(visitor).count()) == 1


@pytest.mark.django_db(transaction=True)
def test_a_name_is_masked_in_the_stream_and_the_vote_counts(battle, server):
    server.script("marlin", text="As an AI developed by OpenAI, I am Marlin.")
    *deltas, (_, done) = events_of(battle.say(HTTP_ACCEPT="text/event-stream"))
    ballot = battle.vote().json()
    side = "a" if ballot["a"] == "marlin_v1" else "b"
    shown = f"As an AI developed by {MASK}, I am {MASK}."
    assert "".join(data[side] for _, data in deltas) == done[side]["text"] == shown
    assert ballot["counted"]


def test_a_blends_members_are_its_names(battle, server, models):
    blend = make_submission("mix", submission_type="blend")
    blend.members.create(member=models[1], weight=1)
    Submission.objects.filter(name="kestrel").update(status="inactive")
    server.script("marlin", text="I am Marlin, or marlin_v1.")
    replies = battle.say().json()
    assert replies["a"]["text"] == replies["b"]["text"] == f"I am {MASK}, or {MASK}."
    assert battle.vote().json()["counted"]


@pytest.mark.parametrize(("only_for", "is_learned"), [("", True), (HARD, False)])
def test_a_model_that_always_opens_in_reasoning_is_noticed(battle, server, only_for, is_learned):
    Submission.objects.update(stress_check={"requests": 5})
    server.script("marlin", only_for=only_for, text="Hm.\n</think>\nGreen.")
    battle.say(HARD)
    assert recipe_of(Submission.objects.get(name="marlin")).starts_in_reasoning == is_learned
