"""The pipeline with real weights and real server processes."""

import asyncio

import psutil
import pytest
from asgiref.sync import async_to_sync

from arena.submissions.availability import battle_ready
from arena.submissions.chat import chat_with
from arena.submissions.deployments import hosting
from arena.submissions.deployments.capacity import reservations
from arena.submissions.deployments.supervisor import stop_local_deployments
from arena.submissions.lifecycle import actions
from inference.chat.request import ChatRequest, Message
from tests.arena.submissions.harness import fresh
from tests.inference import lora
from tests.site import is_alive
from tests.support import CHAT_MODEL, SCORING_MODEL

pytestmark = pytest.mark.real_model

QUESTION = ChatRequest((Message("user", "What is the capital of France?"),))


@pytest.fixture(autouse=True)
def real_deployments(workers, settings):
    settings.RINGSIDE_REPLY_TIMEOUT = 300
    yield
    stop_local_deployments()


@pytest.fixture
def deployed(workers):
    def wait(submission):
        workers.until(lambda: fresh(submission).status != "pending")
        assert fresh(submission).status == "deployed", fresh(submission).status_reason
        return fresh(submission)

    return wait


def chat_model(**params):
    return {"model_repo": CHAT_MODEL, "generation_params": {"max_output_tokens": 8, **params}}


def process_of(submission):
    return psutil.Process(hosting.deployer().status(submission.deployment.name).pid)


def test_two_recipes_share_a_deployment_until_both_are_torn_down(
    submit, deployed, workers, operator
):
    scorer = submit({"submission_type": "reward", "model_repo": SCORING_MODEL})
    plain = submit(chat_model(temperature=0))
    best = submit(chat_model(best_of=4, temperature=0.2) | {"reward_model": str(scorer)})
    plain, best = deployed(plain), deployed(best)
    assert (plain.model_num_parameters, plain.model_size) == (134515008, "135M")
    assert plain.deployment == best.deployment
    assert list(battle_ready()) == [plain, best]
    assert "Paris" in async_to_sync(chat_with)(plain, QUESTION, actor=operator).text
    process = process_of(plain)

    actions.teardown(plain, actor=None)
    workers.until(lambda: fresh(plain).status == "torndown")
    reply = async_to_sync(chat_with)(best, QUESTION, actor=operator)
    assert "Paris" in reply.text
    assert reply.usage.output_tokens > 2 * 8  # It counts all four candidates.

    actions.teardown(best, actor=None)
    workers.until(lambda: fresh(best).status == "torndown")
    assert not is_alive(process)
    assert not hosting.store().has(best.artifact.key)
    assert hosting.deployer().running() == [scorer.deployment.name]


def test_a_model_takes_the_room_that_a_retirement_frees(submit, deployed, workers, settings):
    incumbent = deployed(submit(chat_model()))
    settings.RINGSIDE_MEMORY_BUDGET_GB = 1.05 * reservations()[0].memory_bytes / 1e9
    hosting.engines.cache_clear()
    newcomer = submit({"submission_type": "reward", "model_repo": SCORING_MODEL})
    assert "number 1 in line" in newcomer.waiting_for
    process = process_of(incumbent)

    actions.retire(incumbent, reason="Lost.", evidence={})
    deployed(newcomer)
    assert not is_alive(process)


@pytest.mark.long
def test_adapters_say_what_peft_says_through_a_kill_and_a_teardown(
    submit, deployed, workers, operator
):
    def answers(*submissions):
        request = ChatRequest((Message("user", lora.QUESTION),))

        async def at_once(rows):
            return await asyncio.gather(*(chat_with(row, request, actor=operator) for row in rows))

        return [reply.text for reply in async_to_sync(at_once)([fresh(s) for s in submissions])]

    folders = list(lora.taught_adapters().values())
    expected = [*map(lora.answer_of_peft, folders), lora.BASE_ANSWER]
    assert len(set(expected)) == 3
    base = deployed(submit(chat_model(temperature=0, max_output_tokens=16)))
    process = process_of(base)
    assert answers(base) == [lora.BASE_ANSWER]
    recipe = chat_model(temperature=0, max_output_tokens=16)
    first, second = (deployed(submit(recipe | {"model_repo": str(each)})) for each in folders)
    assert process_of(first) == process_of(second) == process
    assert answers(first, second, base) == expected

    process.kill()
    workers.until(lambda: not battle_ready().exists())
    workers.until(lambda: battle_ready().count() == 3)
    assert answers(first, second, base) == expected

    process = process_of(base)
    for submission in (first, base):
        actions.teardown(submission, actor=None)
    workers.until(lambda: fresh(first).status == fresh(base).status == "torndown")
    assert answers(second) == [expected[1]]
    assert process_of(second) == process
