import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from arena.battles.conversations import open_conversation
from arena.battles.models import Battle, Conversation, Exclusion, Turn, Vote, Voter
from arena.battles.transcripts import Phase, transcript_of
from arena.battles.turns.leases import is_running, renew_turns
from arena.battles.turns.results import TurnResult, finish_turn
from arena.battles.turns.starting import start_turn, stop_turn
from arena.battles.voters import Visitor
from arena.battles.voting.exclusions import ban_voter, unban_voter
from arena.battles.voting.votes import cast_vote
from arena.core.errors import Conflict
from arena.core.leases import renewing
from arena.submissions.models import Submission
from inference.chat.events import Completion
from tests.arena.battles.factories import make_battle

ANN = Visitor("ann")
ANSWERED = TurnResult(Turn.State.COMPLETE, Completion(text="North."), Completion(text="South."))


@pytest.fixture
def ready(models):
    """The id of Ann's conversation, which has one complete turn."""
    return make_battle(*models, voter=ANN.voter()).conversation_id


def let_the_lease_lapse():
    Battle.objects.update(replying_until=timezone.now() - timedelta(seconds=1))


def race(*calls):
    """How many of these, run at once, were not refused."""
    barrier = threading.Barrier(len(calls))

    def run(call):
        barrier.wait()
        try:
            return bool(call())
        except Conflict:
            return False
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        return sum(pool.map(run, calls))


@pytest.mark.django_db(transaction=True)
def test_of_racing_votes_one_stands(ready):
    outcomes = ("a", "b", "tie", "both_bad")
    assert race(*(lambda each=each: cast_vote(ready, ANN, each) for each in outcomes)) == 1
    assert Vote.objects.count() == 1


@pytest.mark.django_db(transaction=True)
def test_of_racing_messages_and_a_vote_one_goes_through(ready):
    sends = [lambda: start_turn(ready, ANN, "More")] * 3
    assert race(*sends, lambda: cast_vote(ready, ANN, "a")) == 1


def test_no_vote_while_a_later_turn_is_running(ready):
    start_turn(ready, ANN, "More")
    with pytest.raises(Conflict, match="both replies are complete"):
        cast_vote(ready, ANN, "a")


def test_a_turn_whose_process_died_shows_as_void_and_can_be_sent_again(ready):
    lost = start_turn(ready, ANN, "More")
    let_the_lease_lapse()
    assert transcript_of(lost.conversation).phase == Phase.VOID
    finish_turn(start_turn(ready, ANN, "More"), ANSWERED)
    assert Battle.objects.get().complete_turns == 2


def test_a_stalled_turn_cannot_finish_after_the_vote(ready):
    stalled = start_turn(ready, ANN, "More")
    let_the_lease_lapse()
    cast_vote(ready, ANN, "a")
    assert finish_turn(stalled, ANSWERED).state != Turn.State.COMPLETE
    assert Turn.objects.filter(state=Turn.State.COMPLETE).count() == 1


@pytest.mark.django_db(transaction=True)
def test_a_running_turn_keeps_its_lease_until_it_is_stopped_elsewhere(ready):
    running = start_turn(ready, ANN, "More").turn
    other = start_turn(open_conversation(ANN).pk, ANN, "Hello")
    stop_turn(other.conversation.pk, ANN)
    Battle.objects.filter(pk=running.battle_id).update(replying_until=timezone.now())
    lost, stopped = threading.Event(), threading.Event()
    with (
        renewing(renew_turns, running.pk, on_loss=lost.set),
        renewing(renew_turns, other.turn.pk, on_loss=stopped.set),
    ):
        assert stopped.wait(60)
        assert is_running(running.pk)
    assert not lost.is_set()


def test_a_name_seen_in_a_stopped_turn_still_excludes_the_vote(ready):
    finish_turn(
        start_turn(ready, ANN, "Who?"),
        TurnResult(Turn.State.STOPPED, Completion(text="I am Kestrel, and")),
    )
    assert cast_vote(ready, ANN, "a").vote.excluded_reason == Exclusion.LEAK


@pytest.mark.parametrize(
    ("owner", "voter", "reason"),
    [
        ("developer", "developer", Exclusion.OWN_MODEL),
        ("developer", "rival", ""),
        ("operator", "operator", ""),
    ],
)
def test_only_operators_may_judge_their_own_models(models, request, owner, voter, reason):
    Submission.objects.filter(pk=models[1].pk).update(owner=request.getfixturevalue(owner))
    visitor = Visitor("browser", request.getfixturevalue(voter))
    battle = make_battle(*models, voter=visitor.voter())
    assert cast_vote(battle.conversation_id, visitor, "b").vote.excluded_reason == reason


def test_signing_in_before_the_vote_counts_as_that_developer(ready, developer):
    Submission.objects.update(owner=developer)
    ballot = cast_vote(ready, Visitor("ann", developer), "a")
    assert ballot.vote.excluded_reason == Exclusion.OWN_MODEL


def test_a_banned_voters_vote_is_kept_and_counts_once_the_ban_is_lifted(ready, operator):
    ban_voter(ANN.voter(), actor=operator)
    assert cast_vote(ready, ANN, "a").vote.excluded_reason == Exclusion.BANNED
    unban_voter(ANN.voter(), actor=operator)
    assert Vote.objects.get().counted


def test_a_vote_takes_two_reads_and_two_writes(ready, django_assert_max_num_queries):
    with django_assert_max_num_queries(4 + 2):  # And the savepoint's two.
        cast_vote(ready, ANN, "a")


@pytest.mark.skipif(connection.vendor != "postgresql", reason="it reads PostgreSQL's counters")
@pytest.mark.parametrize("size_when_planned", [100, 3000, 20_000])
def test_a_vote_reads_no_more_rows_as_a_young_arena_grows(models, size_when_planned):
    def rows_and_index_entries_read():
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class"
                " WHERE relnamespace = 'public'::regnamespace"
            )
            return cursor.fetchone()[0]

    def add_battles(count):
        names = (uuid.uuid4().hex for _ in range(count))
        voters = Voter.objects.bulk_create(Voter(kind="browser", name=name) for name in names)
        chats = Conversation.objects.bulk_create(Conversation(voter=voter) for voter in voters)
        pair = {"submission_a": models[0], "submission_b": models[1], "probability": 1}
        Battle.objects.bulk_create(
            Battle(conversation=chat, complete_turns=1, **pair) for chat in chats
        )
        return chats

    for chat in add_battles(size_when_planned)[:100]:
        cast_vote(chat.pk, Visitor(chat.voter.name), "a")
    last = add_battles(1000)[-1]
    before = rows_and_index_entries_read()
    cast_vote(last.pk, Visitor(last.voter.name), "a")
    assert 0 < rows_and_index_entries_read() - before < 30


@pytest.mark.django_db(transaction=True)
def test_tabs_that_start_at_once_share_one_voter():
    assert race(*[ANN.voter] * 6) == 6
    assert Voter.objects.count() == 1


def test_a_vote_from_before_the_latest_turn_is_refused(models):
    battle = make_battle(*models, voter=ANN.voter(), turns=[("Hi", "Yes.", "No.")] * 2)
    first, second = battle.turns.all()
    for unseen in (first.pk, second.pk + 1):
        with pytest.raises(Conflict, match="Read the latest replies"):
            cast_vote(battle.conversation_id, ANN, "a", turn_id=unseen)
    assert cast_vote(battle.conversation_id, ANN, "a", turn_id=second.pk).vote.counted


@pytest.mark.parametrize("seen", [0, 1])
def test_a_void_turn_need_not_have_been_seen(ready, seen):
    Turn.objects.create(battle=Battle.objects.get(), state=Turn.State.STOPPED, prompt="And?")
    assert cast_vote(ready, ANN, "a", turn_id=Turn.objects.all()[seen].pk).vote.counted
