from collections.abc import Sequence
from dataclasses import asdict
from statistics import fmean

from django.db.models import Max

from arena.evaluations.examples import annotations_of
from arena.evaluations.measures.base import Measure, Result, order_agreement, play, results_of
from arena.evaluations.models import Item, Output, Run, State
from arena.evaluations.running.model_calls import ModelCalls
from ratings.winrate import win_rate, win_rates

MOST_PEERS = 30


class WinRate(Measure):
    async def measure(self, calls: ModelCalls, item: Item) -> Result:
        run, prompt = calls.run, item.prompt
        assert run.submission is not None
        assert prompt is not None
        if run.baseline:
            ours = await play(calls, item)
            theirs = await calls.replies(run.baseline, prompt, len(prompt.turns))
        else:
            # A stored output answers only the first turn.
            ours = prompt.chat(await calls.replies(run.submission, prompt, 1))
            stored = await Output.objects.aget(output_set=run.baseline_outputs, key=prompt.key)
            theirs = [stored.text]
        shares = await calls.compare(ours, prompt.chat(theirs))
        return {"shares": shares, "preference": 1 + fmean(shares)}

    def summarise(self, run: Run, items: Sequence[Item]) -> Result:
        figures = asdict(win_rate(annotations_of(run, items)))
        return figures | {"order_agreement": order_agreement(results_of(items))}

    def revisions(self, run: Run, items: Sequence[Item]) -> dict[Run, Result]:
        """Length control is fitted over the latest models that met this judge and baseline."""
        alike = Run.objects.filter(signature=run.signature, state=State.DONE)
        latest = (
            alike.exclude(submission=run.submission_id)
            .values("submission")
            .annotate(last=Max("pk"))
        )
        peers = list(Run.objects.filter(pk__in=latest.values("last")).order_by("-pk")[:MOST_PEERS])
        theirs = (annotations_of(peer, list(peer.items.select_related("prompt"))) for peer in peers)
        rates = win_rates([annotations_of(run, items), *theirs])
        return {
            each: {
                "length_controlled_win_rate": rate.length_controlled_win_rate,
                "length_control_reason": rate.length_control_reason,
            }
            for each, rate in zip([run, *peers], rates, strict=True)
        }
