"""The chat models that a provider offers."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from inference.chat.api import expecting, target_of
from inference.chat.recipes import Capability, Server
from inference.chat.transport import Budget, Target, parse_json, post, read_body
from inference.providers.presets import OTHER, PRESETS
from inference.providers.pricing import Price

# Most lists do not say what a model is for, so its name has to.
_NOT_FOR_CHAT = re.compile(
    r"(?i)embed|whisper|dall-e|moderation|transcribe|realtime|rerank|gpt-image|imagen"
    r"|\b(tts|sora|veo|aqa|babbage|davinci)\b"
)
# In OpenRouter's words, and in Mistral's.
_SIGNS: dict[Capability, set[str]] = {
    "tools": {"tools", "function_calling"},
    "vision": {"image", "vision"},
    "json": {"response_format"},
}


@dataclass(frozen=True)
class OfferedModel:
    """The price and capabilities are there only if the provider lists them."""

    id: str
    price: Price | None = None
    capabilities: tuple[Capability, ...] = ()


async def list_models(server: Server, *, timeout_seconds: float) -> list[OfferedModel]:
    """By name. Raises a `ModelError` with the provider's reason."""
    if not PRESETS.get(server.preset, OTHER).lists_models:
        return []
    async with post(_target(server), None, Budget(timeout_seconds)) as response:
        answer = parse_json(await read_body(response))
    with expecting("a list of models"):
        rows = answer if isinstance(answer, list) else answer["data"] or []
        models = [_model(row, server.preset) for row in rows if _chats(row)]
    return sorted({model.id: model for model in models}.values(), key=lambda model: model.id)


def _target(server: Server) -> Target:
    target = target_of(server, "/v1/models")
    if server.preset != "anthropic":
        return target
    # This route is outside its OpenAI layer, and gives 20 models unless asked for more.
    native = {"X-Api-Key": server.api_key, "Anthropic-Version": "2023-06-01"}
    native |= {name.title(): value for name, value in server.headers}
    url = f"{target.url}{'&' if '?' in target.url else '?'}limit=1000"
    return replace(target, url=url, headers=native)


def _chats(row: dict[str, Any]) -> bool:
    name = row["id"]
    if not (name.isprintable() and 0 < len(name) <= 200):
        return False
    return _flags(row).get("completion_chat", not _NOT_FOR_CHAT.search(name))


def _flags(row: dict[str, Any]) -> dict[str, Any]:
    return flags if isinstance(flags := row.get("capabilities"), dict) else {}


def _model(row: dict[str, Any], preset: str) -> OfferedModel:
    signs = {name for name, value in _flags(row).items() if value is True}
    if preset == "openrouter":
        signs.update(row.get("supported_parameters") or ())
        signs.update((row.get("architecture") or {}).get("input_modalities") or ())
    return OfferedModel(
        row["id"].removeprefix("models/") if preset == "gemini" else row["id"],
        _price(row) if preset == "openrouter" else None,
        tuple(name for name, words in _SIGNS.items() if words & signs),
    )


def _price(row: dict[str, Any]) -> Price | None:
    """OpenRouter's is for one token, and is -1 where it depends on the request."""
    with suppress(LookupError, TypeError, ValueError):
        read, written = (float(row["pricing"][name]) * 1e6 for name in ("prompt", "completion"))
        return Price(input=round(read, 6), output=round(written, 6))
    return None
