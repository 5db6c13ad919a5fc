from collections.abc import Sequence
from statistics import fmean

from asgiref.sync import sync_to_async

from arena.battles.models import Outcome, Side, Turn, Vote
from arena.battles.turns.history import request_for
from arena.evaluations.measures import base
from arena.evaluations.measures.base import Measure, Result, Unmeasurable
from arena.evaluations.models import Item, Run
from arena.evaluations.running.model_calls import ModelCalls
from inference.chat.request import ChatRequest


class Agreement(Measure):
    """Voters' text is read just before it is judged, and is never stored here."""

    async def measure(self, calls: ModelCalls, item: Item) -> Result:
        return {"shares": await calls.compare(*await _winner_and_loser(item))}

    def summarise(self, run: Run, items: Sequence[Item]) -> Result:
        results = base.results_of(items)
        score, error = base.mean_and_error([fmean(result["shares"]) for result in results])
        return {
            "score": score,
            "standard_error": error,
            "n_total": len(results),
            "order_agreement": base.order_agreement(results),
        }


@sync_to_async
def _winner_and_loser(item: Item) -> tuple[ChatRequest, ChatRequest]:
    vote = Vote.objects.select_related("battle__conversation").get(pk=item.vote_id or 0)
    assert vote.battle is not None
    conversation = vote.battle.conversation
    rows = Turn.objects.filter(
        battle__conversation=conversation, battle__lte=vote.battle.pk, state=Turn.State.COMPLETE
    )
    turns = list(rows.select_related("battle__vote").with_replies())
    if not turns or turns[-1].battle_id != vote.battle_id or not vote.counted:
        raise Unmeasurable("The vote's text was deleted, or the vote no longer counts.")
    *earlier, last = turns
    a, b = (
        request_for(side, conversation, earlier, last.prompt).then(
            "assistant", last.reply(side).text
        )
        for side in Side
    )
    return (a, b) if vote.outcome == Outcome.A else (b, a)
