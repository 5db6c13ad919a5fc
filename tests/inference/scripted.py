"""Shorthand for tests that talk to the scripted server."""

from inference.chat.client import reply, stream_reply
from inference.chat.conversation import Conversation
from inference.chat.params import GenerationParams
from inference.chat.recipes import ServedModel, Server

HELLO = Conversation().then("user", "Hello")
PATIENCE = 60


def address(server, name="model", **fields):
    return Server(server.base_url, name, **{"allow_private": True} | fields)


def served(server, name="model", *, params=None, formatter=None, scorer=None, guard=None, **fields):
    parsed = GenerationParams.parse(params, has_formatter=formatter is not None)
    return ServedModel(address(server, name, **fields), parsed, formatter, scorer, guard)


async def ask(recipe, conversation=HELLO, **options):
    return await reply(recipe, conversation, **{"timeout_seconds": PATIENCE} | options)


async def pieces(recipe, conversation=HELLO):
    return [each async for each in stream_reply(recipe, conversation, timeout_seconds=PATIENCE)]
