"""OpenAI's request. Fields that are not here, such as `temperature`, are the recipe's to set."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from arena.battles.texts import checked_tags
from arena.core.errors import InvalidInput
from arena.gateway.serving.errors import GatewayError
from arena.submissions.capabilities import needs_of
from inference.chat.events import ToolCall
from inference.chat.params import MAX_STOPPING_WORDS
from inference.chat.request import ChatRequest, Message
from inference.validation import Text

MAX_BODY_BYTES = 50 * 2**20
MAX_MESSAGES = 10_000
MAX_IMAGES = 500
MAX_TOOLS = 512
# To ignore one of these would give the caller something other than what it asked for.
_UNSUPPORTED = ("logprobs", "top_logprobs", "audio", "functions", "web_search_options")

User = Annotated[Text, Field(max_length=200)]
Stop = Annotated[Text, Field(min_length=1, max_length=100)]


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True)


class _Image(_Strict):
    url: Annotated[str, Field(pattern="^(data:image/|https?://)")]
    detail: str | None = None


class _Part(_Strict):
    type: Literal["text", "image_url", "refusal"]
    text: str | None = None
    image_url: _Image | None = None
    refusal: str | None = None

    @model_validator(mode="after")
    def _has_its_content(self) -> Self:
        if getattr(self, self.type) is None:
            raise ValueError(f"A part of this type needs '{self.type}'")
        return self

    def as_dict(self) -> dict[str, Any]:
        if self.type == "image_url" and self.image_url:
            return {"type": self.type, "image_url": self.image_url.model_dump(exclude_none=True)}
        return {"type": "text", "text": getattr(self, self.type)}


class _Function(_Strict):
    name: str
    arguments: str


class _Call(_Strict):
    id: str
    function: _Function


class _Message(_Strict):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: list[_Part] | None = Field(default=None, max_length=MAX_MESSAGES)
    tool_calls: list[_Call] | None = Field(default=None, max_length=MAX_TOOLS)
    tool_call_id: str | None = None

    @field_validator("content", mode="before")
    @classmethod
    def _as_parts(cls, content: object) -> object:
        return [{"type": "text", "text": content}] if isinstance(content, str) else content

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.content and self.role != "assistant":
            raise ValueError("A message needs 'content'")
        if self.role == "tool" and not self.tool_call_id:
            raise ValueError("A tool's message needs 'tool_call_id'")
        return self

    def as_message(self) -> Message:
        parts = tuple(part.as_dict() for part in self.content or ())
        is_text = all(part["type"] == "text" for part in parts)
        calls = self.tool_calls or ()
        return Message(
            "system" if self.role == "developer" else self.role,
            "\n".join(part["text"] for part in parts) if is_text else parts,
            tuple(ToolCall(each.id, each.function.name, each.function.arguments) for each in calls),
            self.tool_call_id or "",
        )


class _StreamOptions(_Strict):
    include_usage: bool | None = None


class CompletionRequest(_Strict):
    model_config = ConfigDict(extra="allow")

    model: str = Field(max_length=300)
    messages: list[_Message] = Field(min_length=1, max_length=MAX_MESSAGES, fail_fast=True)
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    tools: list[dict[str, Any]] | None = Field(default=None, max_length=MAX_TOOLS)
    tool_choice: Literal["none", "auto", "required"] | dict[str, Any] | None = None
    parallel_tool_calls: bool | None = None
    response_format: dict[str, Any] | None = None
    max_tokens: int | None = Field(default=None, ge=1)
    max_completion_tokens: int | None = Field(default=None, ge=1)
    stop: list[Stop] | None = Field(default=None, max_length=MAX_STOPPING_WORDS)
    n: int | None = None
    modalities: list[Literal["text"]] | None = None
    user: User | None = None
    safety_identifier: User | None = None
    store: bool | None = None
    metadata: (
        dict[Annotated[str, Field(max_length=64)], Annotated[str, Field(max_length=512)]] | None
    ) = Field(default=None, max_length=16)

    @field_validator("stop", mode="before")
    @classmethod
    def _as_list(cls, stop: object) -> object:
        return [stop] if isinstance(stop, str) else stop

    @field_validator("tools")
    @classmethod
    def _are_functions(cls, tools: list[dict[str, Any]] | None) -> object:
        for tool in tools or ():
            match tool:
                case {"type": "function", "function": {"name": str()}}:
                    continue
            raise ValueError("Each tool must have the type 'function', and a 'function.name'")
        return tools

    @field_validator("response_format")
    @classmethod
    def _is_a_format(cls, wanted: dict[str, Any] | None) -> object:
        match wanted:
            case None | {"type": "text"}:
                return None
            case {"type": "json_object"} | {"type": "json_schema", "json_schema": dict()}:
                return wanted
        raise ValueError("Its type must be text, json_object, or json_schema with a 'json_schema'")

    @property
    def user_id(self) -> str:
        return self.safety_identifier or self.user or ""

    @property
    def may_duel(self) -> bool:
        return (self.metadata or {}).get("may_duel", "").lower() == "true"

    @cached_property
    def tags(self) -> str:
        try:
            return checked_tags((self.metadata or {}).get("tags", ""), field="metadata.tags")
        except InvalidInput as refusal:
            raise GatewayError(400, str(refusal), param="metadata.tags") from None

    @property
    def wants_usage(self) -> bool:
        return bool(self.stream_options and self.stream_options.include_usage)

    @cached_property
    def chat(self) -> ChatRequest:
        return ChatRequest(
            tuple(message.as_message() for message in self.messages),
            tools=tuple(self.tools or ()),
            tool_choice=self.tool_choice if self.tools else None,
            parallel_tool_calls=self.parallel_tool_calls if self.tools else None,
            response_format=self.response_format,
        )

    @cached_property
    def image_urls(self) -> list[str]:
        parts = (part for message in self.messages for part in message.content or ())
        return [p.image_url.url for p in parts if p.type == "image_url" and p.image_url]

    @cached_property
    def needs(self) -> frozenset[str]:
        has_links = any(not url.startswith("data:") for url in self.image_urls)
        return frozenset([*needs_of(self.chat), *(["image links"] if has_links else [])])


def parse_request(body: bytes) -> CompletionRequest:
    try:
        asked = CompletionRequest.model_validate_json(body)
    except ValidationError as error:
        raise _first_fault(error) from None
    for name in _UNSUPPORTED:
        if (asked.model_extra or {}).get(name):
            message = f"The gateway does not support '{name}'."
            raise GatewayError(400, message, code="unsupported_parameter", param=name)
    if asked.n not in (None, 1) and (asked.n, asked.model) != (2, "duel"):
        message = "'n' must be 1. The model 'duel' gives two choices."
        raise GatewayError(400, message, code="unsupported_value", param="n")
    if len(asked.image_urls) > MAX_IMAGES:
        raise GatewayError(400, f"A request may hold {MAX_IMAGES} images.", param="messages")
    asked.tags  # noqa: B018 (a bad tag is refused always, and not only in the odd duel)
    return asked


def _first_fault(error: ValidationError) -> GatewayError:
    fault = error.errors(include_input=False, include_url=False)[0]
    path = "".join(f"[{p}]" if isinstance(p, int) else f".{p[:64]}" for p in fault["loc"])[1:]
    message = fault["msg"].removeprefix("Value error, ")
    if not path:
        return GatewayError(400, f"The body must be a JSON object. {message}.")
    if fault["type"] == "missing":
        code = "missing_required_parameter"
        return GatewayError(400, f"Missing required parameter: '{path}'.", code=code, param=path)
    return GatewayError(400, f"Invalid '{path}': {message}.", code="invalid_value", param=path)
