"""The fields of a submission, each checked by itself."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from arena.providers.addresses import BaseUrl, Headers, Key, Url
from inference.chat.params import GenerationParams
from inference.chat.recipes import Api, Capability
from inference.chat.webhooks import check_secret
from inference.errors import InvalidFields
from inference.prompts.formatter import Formatter
from inference.providers.pricing import Price
from inference.validation import WHOLE_OBJECT, StrictModel, Text, storable

MAX_MEMBERS = 16
MAX_SYSTEM_PROMPT_LENGTH = 50_000
Faults = dict[str, Any]


def _one_line(text: str) -> str:
    if not (text := text.strip()) or not text.isprintable():
        raise ValueError("Use one line of printable text")
    return text


def _signing_secret(secret: str) -> str:
    check_secret(secret)
    return secret


Line = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_one_line)]
SigningSecret = Annotated[Key, AfterValidator(_signing_secret)]
Capabilities = Annotated[
    list[Capability], Field(max_length=10), AfterValidator(lambda names: sorted(set(names)))
]
Weight = Annotated[float, Field(ge=-1e6, le=1e6, strict=True, allow_inf_nan=False)]


class Endpoint(StrictModel):
    """Either a saved `provider`, or a `base_url` with its key and headers."""

    provider: Line | None = None
    base_url: BaseUrl | None = Field(default=None, repr=False)
    model: Line
    api_key: Key | None = Field(default=None, repr=False)
    headers: Headers | None = Field(default=None, repr=False)
    api: Api = "chat"


class SignedUrl(StrictModel):
    url: Url = Field(repr=False)
    secret: SigningSecret = Field(repr=False)


class Member(StrictModel):
    submission_id: Line
    weight: float = Field(default=1.0, gt=0, le=1e6)


class GuardOptions(StrictModel):
    unsafe_label: Line | None = None
    threshold: float = Field(default=0.5, gt=0, le=1)


class Draft(StrictModel):
    """A submission as it is sent."""

    submission_type: Literal[
        "basic", "gguf", "endpoint", "function", "blend", "reward", "multihead_reward", "guard"
    ] = "basic"
    model_repo: Line
    revision: Line | None = None
    model_name: Line | None = None
    hf_auth_token: Key | None = Field(default=None, repr=False)
    gguf_file: Line | None = None
    engine: Literal["transformers", "vllm", "llama_cpp"] | None = None
    quantization: Line | None = None
    endpoint: Endpoint | None = None
    function: SignedUrl | None = None
    members: Annotated[list[Member], Field(min_length=2, max_length=MAX_MEMBERS)] | None = None
    reward_model: Line | None = None
    guard_model: Line | None = None
    head_weights: Annotated[dict[Line, Weight], Field(min_length=1, max_length=256)] | None = None
    guard: GuardOptions | None = None
    generation_params: GenerationParams | None = None
    formatter: Formatter | Line | None = None
    system_prompt: Annotated[Text, Field(max_length=MAX_SYSTEM_PROMPT_LENGTH)] | None = None
    price: Price | None = None
    capabilities: Capabilities | None = None
    webhook: SignedUrl | None = None


_READERS: dict[str, TypeAdapter[Any]] = {
    name: TypeAdapter(field.rebuild_annotation())
    for name, field in Draft.model_fields.items()
    if name not in ("generation_params", "formatter")
}


def without_blanks(data: Mapping[str, Any]) -> dict[str, Any]:
    """Null and the empty string stand for a field that was left out, as forms send it."""
    return {
        name: value
        for name, value in data.items()
        if value not in (None, "") or name not in Draft.model_fields
    }


def read_draft(data: Mapping[str, Any]) -> tuple[Draft, Faults]:
    """A faulty field keeps its default, so that the rules between fields can still be checked."""
    faults: Faults = {}
    values: dict[str, Any] = {"model_repo": ""}
    if "model_repo" not in data:
        faults["model_repo"] = ["This field is required."]
    for name, value in data.items():
        if name not in Draft.model_fields:
            faults[_shown(name)] = ["Unknown field."]
        elif name in _READERS:
            try:
                values[name] = _READERS[name].validate_python(value)
            except ValidationError as error:
                faults[name] = nested_faults(error)
    _read_prompting(data, values, faults)
    return Draft.model_construct(**values), faults


def _read_prompting(data: Mapping[str, Any], values: dict[str, Any], faults: Faults) -> None:
    # Text completion has no chat template to fall back on.
    completes = "endpoint" in values and values["endpoint"].api == "completions"
    formatter = data.get("formatter", {} if completes else None)
    parsers = {
        "formatter": lambda: Formatter.parse(formatter),
        "generation_params": lambda: GenerationParams.parse(
            data.get("generation_params"), has_formatter=formatter is not None
        ),
    }
    for name, parse in parsers.items():
        try:
            values[name] = parse()
        except InvalidFields as error:
            faults[name] = error.faults.get(WHOLE_OBJECT, error.faults)


def nested_faults(error: ValidationError) -> Faults | list[str]:
    wording = {
        "extra_forbidden": "Unknown field",
        "missing": "This field is required",
        "model_type": "Expected an object",
    }
    found: Faults = {}
    for fault in error.errors():
        message = wording.get(fault["type"], fault["msg"].removeprefix("Value error, "))
        # A header's name may be a key that was pasted in the wrong place.
        place = fault["loc"][:1] if fault["loc"][:1] == ("headers",) else fault["loc"]
        path = ".".join(_shown(part) for part in place)
        found.setdefault(path, []).append(message.removesuffix(".") + ".")
    return found.get("", found)


def _shown(name: object) -> str:
    return storable(str(name))[:100]
