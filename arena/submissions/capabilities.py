"""The capabilities that a request's tools, images or response format call for."""

from inference.chat.recipes import Capability
from inference.chat.request import ChatRequest


def needs_of(request: ChatRequest) -> list[Capability]:
    messages = request.messages
    parts = (
        part for each in messages if not isinstance(each.content, str) for part in each.content
    )
    signs: dict[Capability, object] = {
        "tools": request.tools or any(each.tool_calls or each.role == "tool" for each in messages),
        "vision": any(part["type"] == "image_url" for part in parts),
        "json": request.response_format and request.response_format.get("type") != "text",
    }
    return [name for name, is_needed in signs.items() if is_needed]
