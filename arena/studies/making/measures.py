"""What the evaluations' runner does with each prompt of a study."""

import random
from collections.abc import Sequence
from itertools import combinations

from arena.evaluations.measures.base import Measure, Result, Unmeasurable
from arena.evaluations.models import Item, Run
from arena.evaluations.running.model_calls import ModelCalls
from arena.studies.models import Answer, Study
from inference.errors import PromptTooLong, RequestRejected
from inference.scoring.judges import UnreadableVerdict
from inference.validation import storable

# Every pair of up to five models. The judge's bill then grows with the prompts alone.
JUDGED_PAIRS_PER_PROMPT = 10


class Replies(Measure):
    """A refusal is the model's result. Only a server that mostly fails stops the run."""

    async def measure(self, calls: ModelCalls, item: Item) -> Result:
        submission, prompt = calls.run.submission, item.prompt
        assert submission is not None
        assert prompt is not None
        stored = Answer.objects.filter(candidate__study__candidates__run=calls.run, prompt=prompt)
        turns = len(await stored.values_list("texts", flat=True).afirst() or prompt.turns)
        try:
            await calls.replies(submission, prompt, turns)
        except (PromptTooLong, RequestRejected) as error:
            return {"error": storable(str(error))}
        return {"turns": turns}

    def summarise(self, run: Run, items: Sequence[Item]) -> Result:
        return {}


class Verdicts(Measure):
    """Its result lists `[a, b, shares]`, with a's share in each order, or none if unjudged."""

    async def measure(self, calls: ModelCalls, item: Item) -> Result:
        prompt = item.prompt
        assert prompt is not None
        if not (study := await Study.objects.defer("grid").filter(judge_run=calls.run).afirst()):
            raise Unmeasurable("The study was deleted.")
        rows = Answer.objects.filter(candidate__study=study, prompt=prompt, error="")
        answers = [each async for each in rows.select_related("candidate").order_by("candidate")]
        pairs = [(a, b) for a, b in combinations(answers, 2) if a.texts != b.texts]
        random.Random(prompt.pk).shuffle(pairs)
        verdicts, fault = [], None
        for a, b in pairs[:JUDGED_PAIRS_PER_PROMPT]:
            chats, shares = (prompt.chat(a.texts), prompt.chat(b.texts)), []
            try:
                shares = await calls.compare(*chats, study.rubric or study.question)
            except (PromptTooLong, RequestRejected, UnreadableVerdict) as error:
                fault = error
            verdicts.append([a.candidate.place, b.candidate.place, shares])
        if fault and not any(shares for *_, shares in verdicts):
            raise fault
        return {"row": answers[0].row if answers else None, "verdicts": verdicts}

    def summarise(self, run: Run, items: Sequence[Item]) -> Result:
        return {}
