"""Everything needed to get a reply from a submission, whatever its kind."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from inference.chat.params import GenerationParams
from inference.prompts.formatter import Formatter
from inference.providers.pricing import Account, Price

Api = Literal["chat", "completions"]
Capability = Literal["tools", "vision", "json"]
Dialect = Literal["transformers", "vllm", "llama_cpp", "generic"]


@dataclass(frozen=True)
class Server:
    """An OpenAI-compatible server. `base_url` is what comes before `/chat/completions`."""

    base_url: str = field(repr=False)
    model: str
    api_key: str = field(default="", repr=False)
    api: Api = "chat"
    dialect: Dialect = "generic"
    allow_private: bool = False
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    preset: str = ""
    price: Price | None = field(default=None, compare=False)
    account: Account | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Scorer:
    """A reward model. `head_weights` maps the label or index of a head to its weight."""

    server: Server
    head_weights: Mapping[str, float] | None = None


@dataclass(frozen=True)
class Guard:
    """A safety model. A reply is unsafe when its probability reaches `threshold`."""

    server: Server
    kind: Literal["classifier", "generative"] = "classifier"
    unsafe_label: str | None = None
    threshold: float = 0.5


@dataclass(frozen=True)
class ServedModel:
    server: Server
    params: GenerationParams = field(default_factory=GenerationParams)
    formatter: Formatter | None = None
    scorer: Scorer | None = None
    guard: Guard | None = None
    system_prompt: str = field(default="", repr=False)
    # Its chat template opens the `<think>` block, so its replies hold only the closing tag.
    starts_in_reasoning: bool = False


@dataclass(frozen=True)
class Function:
    """A signed webhook that gets the conversation and returns the reply."""

    url: str = field(repr=False)
    secret: str = field(repr=False)
    allow_private: bool = False
    guard: Guard | None = None
    system_prompt: str = field(default="", repr=False)
    # A caller's. The function knows nothing of them, so its reply is cut afterwards.
    max_output_tokens: int | None = None
    stopping_words: tuple[str, ...] = ()


class Member(NamedTuple):
    """`id` comes back in the reply's `Start` event."""

    recipe: "Recipe"
    weight: float
    id: int | None = None


@dataclass(frozen=True)
class Blend:
    members: tuple[Member, ...]

    def draw(self) -> Member:
        return random.choices(self.members, [member.weight for member in self.members])[0]


Recipe: TypeAlias = ServedModel | Function | Blend
