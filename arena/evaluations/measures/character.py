import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

from arena.evaluations.measures.base import Measure, Result, mean_and_error, play, results_of
from arena.evaluations.models import Item, Run
from arena.evaluations.running.model_calls import ModelCalls


class Character(Measure):
    async def measure(self, calls: ModelCalls, item: Item) -> Result:
        chat = await play(calls, item)
        replies = [message.text for message in chat.messages if message.role == "assistant"]
        score = await calls.rate_character(chat) if calls.run.judge else None
        return {"score": score, "repetition": repetition(replies)}

    def summarise(self, run: Run, items: Sequence[Item]) -> Result:
        results = results_of(items)

        def estimate(name: str) -> tuple[float | None, float | None]:
            return mean_and_error([each[name] for each in results if each[name] is not None])

        score, error = estimate("score")
        repeated, repeated_error = estimate("repetition")
        return {
            "score": score,
            "standard_error": error,
            "repetition": repeated,
            "repetition_standard_error": repeated_error,
            "n_total": len(results),
        }

    def columns(self, summary: Result) -> Result:
        return {"stay_in_character": summary["score"]}


def repetition(replies: Sequence[str]) -> float | None:
    """The mean Jaccard similarity of consecutive replies' words. Two without any are alike."""
    words = [set(re.findall(r"\w+", reply.casefold())) for reply in replies]
    similarities = [len(a & b) / len(a | b) if a | b else 1.0 for a, b in pairwise(words)]
    return fmean(similarities) if similarities else None
