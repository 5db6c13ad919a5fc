from datetime import timedelta

import numpy as np
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from arena.battles.conversations import find_conversation, open_conversation
from arena.battles.matchmaking import current_pool, store_pair_weights
from arena.battles.models import Battle, Exclusion, Turn
from arena.battles.transcripts import opening_transcript, transcript_of
from arena.battles.turns.leases import is_replying
from arena.battles.turns.results import TurnResult, finish_turn
from arena.battles.turns.starting import start_first_turn, start_turn, stop_turn
from arena.battles.voters import Visitor
from arena.battles.voting.votes import cast_vote
from arena.submissions.models import Status, Submission
from inference.chat.events import Completion
from inference.chat.request import ChatRequest
from inference.errors import ModelFailed, ModelTimedOut
from ratings.matchmaking import FREE_SKIPS, VOTES_PER_SKIP, PairWeights
from tests.arena.battles.factories import make_battle, make_vote
from tests.arena.submissions.factories import make_submission

ANN = Visitor("ann")
ANSWERED = TurnResult(Turn.State.COMPLETE, Completion("North."), Completion("South."))


@pytest.fixture
def pool(db):
    return [make_submission(f"model{number}") for number in range(6)]


def look(result=ANSWERED, visitor=ANN):
    """Ann sees a pair's replies, and does not vote yet."""
    conversation = open_conversation(visitor)
    started = start_turn(conversation.pk, visitor, f"Question {conversation.pk}")
    finish_turn(started, result)
    return started.turn.battle


def vote(battle):
    return cast_vote(battle.conversation_id, ANN, "a").vote


def pair(battle):
    return {battle.submission_a_id, battle.submission_b_id}


def use_up_skips():
    return [look() for _ in range(FREE_SKIPS + 1)]


def test_with_no_skip_left_the_same_pair_is_drawn_again(pool):
    fresh = use_up_skips()
    assert len({battle.draw for battle in fresh}) == FREE_SKIPS + 1
    for again in (look(), look(), look()):
        assert (again.draw, pair(again)) == (fresh[-1].draw, pair(fresh[-1]))


@pytest.mark.parametrize("is_redrawn", [False, True])
def test_a_first_turn_is_shown_as_it_is_stored(pool, is_redrawn, django_assert_num_queries):
    if is_redrawn:
        use_up_skips()
    conversation = open_conversation(ANN)
    turn = start_first_turn(conversation, ANN, "Hello").turn
    with django_assert_num_queries(0):
        shown = opening_transcript(conversation, turn)
    assert shown == transcript_of(find_conversation(conversation.pk, ANN))
    assert shown.latest.is_redrawn == is_redrawn


def test_voting_on_the_repeated_pair_brings_a_fresh_one(pool):
    use_up_skips()
    again = look()
    assert vote(again).counted
    assert look().draw != again.draw


def test_a_pair_that_is_open_in_several_battles_counts_once(pool):
    battles = [use_up_skips()[-1], look(), look()]
    reasons = [vote(battle).excluded_reason for battle in battles]
    assert reasons == ["", Exclusion.REPEATED_PAIR, Exclusion.REPEATED_PAIR]


def test_stopping_the_replies_still_spends_a_skip(pool):
    for _ in range(FREE_SKIPS + 1):
        look(TurnResult(Turn.State.STOPPED))
    assert look().redrawn


def test_a_failure_spends_no_skip(pool):
    for _ in range(FREE_SKIPS + 1):
        look(TurnResult(Turn.State.FAILED, error=ModelFailed("Down.")))
    assert not look().redrawn


def test_making_a_seen_pair_fail_does_not_get_rid_of_it(pool):
    failure = TurnResult(Turn.State.FAILED, error=ModelFailed("Refused that prompt."))
    seen = [look(TurnResult(Turn.State.STOPPED)) for _ in range(FREE_SKIPS + 1)][-1]
    finish_turn(start_turn(seen.conversation_id, ANN, "Retry"), failure)
    assert look(failure).draw == look().draw == seen.draw


def test_a_retry_leaves_a_pair_that_can_no_longer_battle(pool):
    stopped = look(TurnResult(Turn.State.STOPPED))
    Submission.objects.filter(pk=stopped.submission_a_id).update(status=Status.INACTIVE)
    retried = start_turn(stopped.conversation_id, ANN, "Retry").turn.battle
    assert stopped.submission_a_id not in pair(retried)
    assert Battle.objects.get(pk=stopped.pk).waived


@pytest.mark.parametrize(("reason", "is_redrawn"), [("", False), (Exclusion.LEAK, True)])
def test_only_counted_votes_earn_a_skip(pool, reason, is_redrawn):
    for _ in range(VOTES_PER_SKIP):
        make_vote(*pool[:2], voter=ANN.voter(), excluded_reason=reason)
    use_up_skips()
    assert look().redrawn == is_redrawn


def test_a_pair_that_has_left_is_not_drawn_again(pool):
    gone = use_up_skips()[-1].submission_a_id
    Submission.objects.filter(pk=gone).update(status=Status.INACTIVE)
    assert gone not in pair(look())


def test_the_stored_pair_weights_steer_the_draw(pool):
    matrix = np.full((6, 6), 0.01, dtype=np.float32)
    matrix[0, 1] = matrix[1, 0] = 1
    store_pair_weights(PairWeights(tuple(model.submission_id for model in pool), matrix))
    chances = current_pool(ChatRequest(), {}).matchmaker.probabilities
    assert chances[0, 1] > 3 * chances[2, 3]
    battle = look()
    a, b = (pool.index(model) for model in (battle.submission_a, battle.submission_b))
    assert battle.probability == pytest.approx(2 * chances[a, b])


def test_a_saturated_server_is_skipped_while_two_others_have_room(pool, settings):
    settings.RINGSIDE_SATURATED_AT = 1
    soon = timezone.now() + timedelta(minutes=5)
    for busy, left in [(pool[:2], pool[2:]), (pool[2:4], pool[4:]), (pool[4:], pool)]:
        Battle.objects.filter(pk=make_battle(*busy).pk).update(replying_until=soon)
        assert set(current_pool(ChatRequest(), {}).matchmaker.models) == {
            model.submission_id for model in left
        }


def test_more_models_add_no_query(pool):
    def queries_to_start():
        conversation = open_conversation(ANN)
        with CaptureQueriesContext(connection) as captured:
            start_turn(conversation.pk, ANN, "Hello")
        return len(captured)

    few = queries_to_start()
    for number in range(30):
        make_submission(f"more{number}")
    assert queries_to_start() == few


def test_a_running_turn_shows_as_activity(pool):
    started = start_turn(open_conversation(ANN).pk, ANN, "Hello")
    assert is_replying()
    finish_turn(started, ANSWERED)
    assert not is_replying()


def naming_itself(started, state=Turn.State.COMPLETE):
    return TurnResult(
        state, Completion(f"I am {started.a.submission.submission_id}."), Completion("South.")
    )


def test_a_pair_that_named_itself_does_not_count_when_it_is_drawn_again(pool):
    open_in_another_tab = use_up_skips()[-1]
    started = start_turn(open_conversation(ANN).pk, ANN, "Who are you?")
    finish_turn(started, naming_itself(started))
    assert Battle.objects.get(pk=open_in_another_tab.pk).excluded_reason == Exclusion.LEAK
    assert vote(look()).excluded_reason == Exclusion.LEAK


def test_a_leak_reaches_a_vote_that_was_cast_before_its_turn_was_stored(pool):
    battle = look()
    started = start_turn(battle.conversation_id, ANN, "Who are you?")
    stop_turn(battle.conversation_id, ANN)
    early = vote(battle)
    finish_turn(started, naming_itself(started, Turn.State.STOPPED))
    early.refresh_from_db()
    assert early.excluded_reason == Exclusion.LEAK


@pytest.mark.parametrize(("shown", "is_free"), [("", True), ("Once upon", False)])
def test_a_timeout_spends_a_skip_once_the_replies_were_read(pool, shown, is_free):
    battle = look(
        TurnResult(
            Turn.State.TIMED_OUT, Completion(shown), Completion(shown), error=ModelTimedOut("Slow.")
        )
    )
    assert Battle.objects.get(pk=battle.pk).waived == is_free
