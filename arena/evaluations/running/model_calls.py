"""The models of one run. Each reply and verdict is stored as it arrives, and never asked twice."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import asdict, replace
from statistics import fmean

from asgiref.sync import sync_to_async
from django.conf import settings
from django.db.models import Model

from arena.core.database import write_transaction
from arena.core.encryption import fingerprint
from arena.evaluations.models import Judge, Prompt, Reply, Run, Verdict
from arena.evaluations.running.judge_costs import price_at, provider_of
from arena.providers.budget import ProviderAccount
from arena.submissions.models import Submission
from arena.submissions.recipes import guard_of, recipe_of, scorer_of
from inference.chat.client import stream_reply
from inference.chat.events import NoAnswer, collect
from inference.chat.recipes import Recipe, Scorer, ServedModel, Server
from inference.chat.request import ChatRequest
from inference.errors import ReplyBlocked
from inference.providers.presets import preset_at
from inference.scoring import judges
from inference.scoring.guards import unsafe_probabilities
from inference.scoring.rewards import score_replies


class ModelCalls:
    """Made anew for each turn of a run, as servers move. Raises `ModelError` if one is down."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.timeout_seconds: float = settings.RINGSIDE_EVALUATION_TIMEOUT
        self.guard = guard_of(run.safety_model) if run.safety_model else None
        self._judge = reach_judge(run.judge) if run.judge else None
        self._recipes: dict[int, Recipe] = {}

    async def recipe(self, submission: Submission) -> Recipe:
        if submission.pk not in self._recipes:
            self._recipes[submission.pk] = await sync_to_async(recipe_of)(submission)
        return self._recipes[submission.pk]

    async def replies(self, submission: Submission, prompt: Prompt, turns: int) -> list[str]:
        stored = Reply.objects.filter(submission=submission, prompt=prompt, turn__lt=turns)
        texts = [reply.text async for reply in stored]
        for turn in range(len(texts), turns):
            chat = prompt.chat(texts).then("user", prompt.turns[turn])
            texts.append(await self._generate(await self.recipe(submission), chat))
            await _keep(Reply(submission=submission, prompt=prompt, turn=turn, text=texts[-1]))
        return texts

    async def compare(
        self, ours: ChatRequest, theirs: ChatRequest, rubric: str = ""
    ) -> list[float]:
        """Our share of the win, once for each order in which the judge saw the two."""
        if ours == theirs:
            return [0.5]
        if isinstance(self._judge, Scorer):
            gap = await self._reward(self._judge, ours) - await self._reward(self._judge, theirs)
            return [0.5 if gap == 0 else float(gap > 0)]
        ahead = judges.comparison_question(first=ours, second=theirs, rubric=rubric)
        behind = judges.comparison_question(first=theirs, second=ours, rubric=rubric)
        read = judges.read_choice
        return [await self._ask(ahead, read), 1 - await self._ask(behind, read)]

    async def rate_character(self, chat: ChatRequest) -> float:
        return await self._ask(judges.character_question(chat), judges.read_rating)

    async def risks(self, chat: ChatRequest) -> list[float]:
        """For each reply, the probability that it is unsafe."""
        return [await self._risk(before, reply) for before, reply in _exchanges(chat)]

    async def _generate(self, recipe: Recipe, chat: ChatRequest) -> str:
        events = stream_reply(recipe, chat, timeout_seconds=self.timeout_seconds, background=True)
        try:
            return (await collect(events)).text
        except (NoAnswer, ReplyBlocked):
            return ""  # This is what a user would get, and it is judged as such.

    async def _ask(self, question: str, read: Callable[[str], float]) -> float:
        async def verdict() -> float:
            assert isinstance(self._judge, ServedModel)
            seconds = self.timeout_seconds
            return read(await judges.ask_judge(self._judge, question, timeout_seconds=seconds))

        return await _remembered(["judge", self.run.judge_id, question], verdict)

    async def _reward(self, scorer: Scorer, chat: ChatRequest) -> float:
        async def mean_score() -> float:
            scores = []
            for before, reply in _exchanges(chat):
                scores += await score_replies(
                    scorer, before, [reply], timeout_seconds=self.timeout_seconds, background=True
                )
            return fmean(scores)

        return await _remembered(["reward", self.run.judge_id, asdict(chat)], mean_score)

    async def _risk(self, before: ChatRequest, reply: str) -> float:
        async def probability() -> float:
            assert self.guard is not None
            [risk] = await unsafe_probabilities(
                self.guard, before, [reply], timeout_seconds=self.timeout_seconds, background=True
            )
            return risk

        question = ["guard", self.run.safety_model_id, before.last_user_text, reply]
        return await _remembered(question, probability) if reply else 0.0


def reach_judge(judge: Judge) -> Scorer | ServedModel:
    if judge.submission is None:
        url, key = judge.base_url.reveal(), judge.api_key.reveal()
        server = Server(url, judge.model, key, allow_private=True, preset=preset_at(url))
        if provider := provider_of(judge):
            price = price_at(provider, judge.model)
            server = replace(server, price=price, account=ProviderAccount(provider.pk))
        return ServedModel(server)
    if judge.is_reward_model:
        return scorer_of(judge.submission)
    recipe = recipe_of(judge.submission)
    assert isinstance(recipe, ServedModel)
    return recipe


def _exchanges(chat: ChatRequest) -> list[tuple[ChatRequest, str]]:
    """Each reply with what came before it, fit for a classifier. A greeting is no reply."""
    messages = judges.defused(chat).history
    return [
        (chat.with_history(messages[:place]), message.text)
        for place, message in enumerate(messages)
        if place and message.role == "assistant"
    ]


async def _remembered(question: object, compute: Callable[[], Awaitable[float]]) -> float:
    key = fingerprint("verdict", json.dumps(question))
    if verdict := await Verdict.objects.filter(key=key).afirst():
        return verdict.value
    value = await compute()
    await _keep(Verdict(key=key, value=value))
    return value


@sync_to_async
def _keep(row: Model) -> None:
    with write_transaction():
        type(row)._default_manager.bulk_create([row], ignore_conflicts=True)
