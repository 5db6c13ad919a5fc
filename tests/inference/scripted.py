"""Shorthand for tests that talk to the scripted server."""

from inference.chat.client import stream_reply
from inference.chat.events import Text, collect
from inference.chat.params import GenerationParams
from inference.chat.recipes import ServedModel, Server
from inference.chat.request import ChatRequest

HELLO = ChatRequest().then("user", "Hello")
PATIENCE = 60


def address(server, name="model", **fields):
    return Server(server.base_url, name, **{"allow_private": True} | fields)


def served(server, name="model", *, params=None, formatter=None, scorer=None, guard=None, **fields):
    parsed = GenerationParams.parse(params, has_formatter=formatter is not None)
    return ServedModel(address(server, name, **fields), parsed, formatter, scorer, guard)


async def ask(recipe, request=HELLO, **options):
    options = {"timeout_seconds": PATIENCE, "echo": True} | options
    return await collect(stream_reply(recipe, request, **options))


async def pieces(recipe, request=HELLO):
    events = stream_reply(recipe, request, timeout_seconds=PATIENCE)
    return [each.text async for each in events if isinstance(each, Text)]
