from importlib import import_module

import pytest
from asgiref.sync import async_to_sync
from django.apps import apps

from arena.battles.turns.limits import excess_tokens
from arena.core.encryption import Secret
from arena.providers.models import Provider
from arena.submissions.capabilities import needs_of
from arena.submissions.intake.creation import create_submission, resubmit
from arena.submissions.recipes import recipe_of
from inference.chat.params import SAMPLING_FIELDS
from inference.chat.request import ChatRequest, Message
from tests.arena.submissions.factories import make_submission
from tests.arena.submissions.harness import endpoint, fresh
from tests.inference.scripted import HELLO, ask

IMAGE = ChatRequest((Message("user", ({"type": "image_url", "image_url": {"url": "data:,"}},)),))
TOOL = ChatRequest(HELLO.messages, tools=({"type": "function", "function": {"name": "f"}},))


def sampling_of(submission, server):
    async_to_sync(ask)(recipe_of(fresh(submission)))
    return {
        name: value for name, value in server.requests[-1].body.items() if name in SAMPLING_FIELDS
    }


def test_an_endpoint_is_sent_only_what_its_submitter_set(db, server):
    recipe = endpoint(server.base_url, generation_params={"top_p": 0.9})
    assert sampling_of(create_submission(recipe, actor=None), server) == {"top_p": 0.9}


def test_an_endpoint_of_the_first_release_is_sent_what_it_was_and_so_is_its_next_version(
    db, server
):
    recipe = endpoint(server.base_url, generation_params={"top_p": 1, "min_p": 0.1})
    stored = create_submission(recipe, actor=None)
    del stored.generation_params["repetition_penalty"]
    stored.unsent_params = []
    stored.save()
    migration = import_module("arena.submissions.migrations.0003_keep_what_endpoints_were_sent")
    migration.keep_what_was_sent(apps, None)
    for submission in (stored, resubmit(fresh(stored), {}, actor=None)):
        assert sampling_of(submission, server) == {"temperature": 1, "top_k": 40, "min_p": 0.1}


@pytest.mark.parametrize(("chat", "needs"), [(HELLO, []), (IMAGE, ["vision"]), (TOOL, ["tools"])])
def test_a_request_needs_the_capabilities_that_it_uses(chat, needs):
    assert needs_of(chat) == needs


@pytest.mark.parametrize(("given", "limit"), [({}, 3072), ({"max_input_tokens": 30_000}, 30_000)])
def test_ollama_is_sent_no_more_than_its_default_context_holds(db, server, given, limit):
    Provider.objects.create(name="local", preset="ollama", base_url=Secret.seal(server.base_url))
    recipe = endpoint(server.base_url, generation_params=given)
    recipe["endpoint"] = {"provider": "local", "model": "qwen3:8b"}
    assert recipe_of(create_submission(recipe, actor=None)).params.max_input_tokens == limit


def test_a_system_prompt_counts_towards_what_a_model_can_be_paired_for(db):
    make_submission("plain", params={"max_input_tokens": 50})
    wordy = make_submission("wordy", params={"max_input_tokens": 50}, system_prompt="word " * 50)
    assert excess_tokens(HELLO).keys() == {wordy.pk}
