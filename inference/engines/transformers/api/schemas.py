"""Request bodies. A field that the server does not honour is refused, never ignored."""

import json
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

MAX_CANDIDATES = 32
MAX_INPUTS = 256


def _join_parts(content: Any) -> Any:
    parts = content if isinstance(content, list) else None
    if parts and all(isinstance(p, dict) and isinstance(p.get("text"), str) for p in parts):
        return "\n".join(part["text"] for part in parts)
    return content


def _mend_surrogates(text: str) -> str:
    """Half an emoji, as JavaScript leaves when it cuts a string, cannot be tokenized."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Text = Annotated[str, AfterValidator(_mend_surrogates)]
Token = Annotated[int, Field(ge=0, strict=True)]
Penalty = Annotated[float, Field(ge=-2, le=2)]
StopWord = Annotated[str, Field(max_length=256)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def null_means_default(cls, fields: Any) -> Any:
        if isinstance(fields, dict):
            return {name: value for name, value in fields.items() if value is not None}
        return fields


def _as_object(arguments: Any) -> Any:
    """Templates take the arguments of a call as an object, and OpenAI sends them as text."""
    return json.loads(arguments or "{}") if isinstance(arguments, str) else arguments


class CalledFunction(Strict):
    name: Text
    arguments: Annotated[dict[str, Any], BeforeValidator(_as_object)]


class ToolCall(Strict):
    id: Text
    type: Literal["function"] = "function"
    function: CalledFunction
    index: int | None = Field(None, exclude=True)


class Function(Strict):
    name: Text
    description: Text | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = Field(None, exclude=True)


class Tool(Strict):
    type: Literal["function"]
    function: Function


class Message(Strict):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Annotated[Text, BeforeValidator(_join_parts)] = ""
    name: Text | None = None
    reasoning_content: Text | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: Text | None = None

    @model_validator(mode="after")
    def says_something(self) -> "Message":
        if "content" not in self.model_fields_set and not self.tool_calls:
            raise ValueError("a message needs content or tool_calls")
        return self


Conversation = Annotated[list[Message], Field(min_length=1)]


def as_dicts(conversation: list[Message]) -> list[dict[str, Any]]:
    """Open models' templates know OpenAI's `developer` role as `system`."""
    return [
        m.model_dump(exclude_none=True) | ({"role": "system"} if m.role == "developer" else {})
        for m in conversation
    ]


class Body(Strict):
    model: str | None = None


class QueuedBody(Body):
    priority: int = 0
    truncate_prompt_tokens: Annotated[int, Field(ge=1)] | Literal[-1] | None = None
    user: str | None = None


class StreamOptions(Strict):
    include_usage: bool = False


class GenerationBody(QueuedBody):
    n: int = Field(1, ge=1, le=MAX_CANDIDATES)
    max_tokens: int | None = Field(None, ge=1)
    temperature: float = Field(1.0, ge=0, le=1e6)
    top_p: float = Field(1.0, ge=0, le=1)
    top_k: int = Field(0, ge=-1)
    min_p: float = Field(0.0, ge=0, le=1)
    presence_penalty: Penalty = 0.0
    frequency_penalty: Penalty = 0.0
    repetition_penalty: float = Field(1.0, ge=0.01, le=100)
    seed: int | None = None
    stop: Annotated[list[StopWord], Field(max_length=64), BeforeValidator(_as_list)] = []
    ignore_eos: bool = False
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()


class CompletionBody(GenerationBody):
    prompt: Text | list[Token]
    max_tokens: int | None = Field(16, ge=1)
    add_special_tokens: bool = True


class WithTools(Strict):
    tools: list[Tool] = Field([], max_length=128)
    # Forcing a call would take constrained decoding.
    tool_choice: Literal["auto", "none"] = "auto"

    @property
    def offered_tools(self) -> list[dict[str, Any]]:
        tools = self.tools if self.tool_choice == "auto" else []
        return [tool.model_dump(exclude_none=True) for tool in tools]


class ChatBody(GenerationBody, WithTools):
    messages: Conversation
    max_completion_tokens: int | None = Field(None, ge=1)
    add_generation_prompt: bool = True
    add_special_tokens: bool = False
    chat_template_kwargs: dict[str, Any] = {}
    reasoning_effort: Text | None = None
    parallel_tool_calls: bool = True


class TokenizeBody(Body, WithTools):
    prompt: Text | None = None
    messages: Conversation | None = None
    add_generation_prompt: bool = True
    add_special_tokens: bool | None = None
    chat_template_kwargs: dict[str, Any] = {}

    @model_validator(mode="after")
    def has_one_source(self) -> "TokenizeBody":
        if (self.prompt is None) == (self.messages is None):
            raise ValueError("send either prompt or messages")
        return self


class DetokenizeBody(Body):
    tokens: list[Token]


class UnloadAdapterBody(Body):
    lora_name: str = Field(min_length=1, max_length=200)


class LoadAdapterBody(UnloadAdapterBody):
    lora_path: str = Field(pattern=r"^/[^\x00]{0,1000}$")


ClassifierInput = Text | tuple[Text, Text] | Conversation


class ClassifyBody(QueuedBody):
    input: list[ClassifierInput] = Field(min_length=1, max_length=MAX_INPUTS)

    @model_validator(mode="before")
    @classmethod
    def one_input_is_a_list_of_one(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        fields = dict(fields)
        given = fields.get("input") or fields.pop("messages", fields.get("input"))
        is_chat = isinstance(given, list) and given and isinstance(given[0], dict)
        return fields | {"input": [given] if is_chat else _as_list(given)}
