"""The rules between a submission's fields, and those that depend on who sends it."""

from collections.abc import Iterator, Mapping
from typing import Any

from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id

from arena.accounts.models import User
from arena.core.errors import InvalidInput
from arena.providers.addresses import is_listed, is_plainly_private
from arena.submissions.deployments import hosting
from arena.submissions.intake.draft import Draft, read_draft
from arena.submissions.intake.references import reference_faults
from arena.submissions.lookup import is_trusted
from arena.submissions.models import HOSTED_TYPES, SubmissionType
from inference.artifacts.folder import is_folder
from inference.artifacts.model_info import Task
from inference.engines.base import Engine
from inference.errors import PermanentError

Fault = tuple[str, Any]

_ALWAYS = ("submission_type", "model_repo", "model_name", "webhook")
_WEIGHTS = ("revision", "hf_auth_token", "engine", "quantization")
_CHAT = (
    *("generation_params", "formatter", "reward_model", "guard_model"),
    *("system_prompt", "price", "capabilities"),
)
FIELDS_BY_TYPE: dict[str, tuple[str, ...]] = {
    SubmissionType.BASIC: (*_ALWAYS, *_WEIGHTS, *_CHAT),
    SubmissionType.GGUF: (*_ALWAYS, *_WEIGHTS, *_CHAT, "gguf_file"),
    SubmissionType.ENDPOINT: (*_ALWAYS, *_CHAT, "endpoint"),
    SubmissionType.FUNCTION: (*_ALWAYS, "function", "guard_model", "system_prompt"),
    SubmissionType.BLEND: (*_ALWAYS, "members"),
    SubmissionType.REWARD: (*_ALWAYS, *_WEIGHTS),
    SubmissionType.MULTIHEAD_REWARD: (*_ALWAYS, *_WEIGHTS, "head_weights"),
    SubmissionType.GUARD: (*_ALWAYS, *_WEIGHTS, "guard"),
}
# A type that has one of these fields needs it.
_REQUIRED = ("gguf_file", "endpoint", "function", "members", "head_weights")
_ENGINES: dict[str, tuple[str, ...]] = {
    SubmissionType.BASIC: ("transformers", "vllm"),
    SubmissionType.GGUF: ("llama_cpp",),
}


def checked_draft(data: Mapping[str, Any], actor: User | None) -> Draft:
    """Raises `InvalidInput` with every fault. `data` has been through `without_blanks`."""
    draft, faults = read_draft(data)
    found = [*_access_faults(draft, actor), *reference_faults(draft, actor)]
    found += [*_address_faults(data), *capability_faults(draft.capabilities, draft.formatter)]
    found += _template_faults(draft)
    if "submission_type" not in faults:
        found = [*_type_faults(draft, data), *found, *_repo_faults(draft), *_engine_faults(draft)]
    for name, fault in [*found, *_best_of_faults(data)]:
        known = faults.setdefault(name, fault)
        if isinstance(known, dict) and isinstance(fault, dict):
            faults[name] = fault | known
    if faults:
        raise InvalidInput(faults)
    return draft


def engine_of(draft: Draft) -> Engine | None:
    if draft.submission_type not in HOSTED_TYPES:
        return None
    engines, kind = hosting.engines(), draft.submission_type
    if draft.engine:
        return engines[draft.engine]
    task: Task = "generate" if kind == SubmissionType.BASIC else "classify"
    return engines.choose(gguf=kind == SubmissionType.GGUF, task=task)


def _type_faults(draft: Draft, data: Mapping[str, Any]) -> Iterator[Fault]:
    kind = draft.submission_type
    for name in Draft.model_fields:
        if name not in FIELDS_BY_TYPE[kind]:
            if data.get(name):
                yield name, f"The type {kind} does not take this field."
        elif name in _REQUIRED and name not in data:
            yield name, f"The type {kind} needs this field."


def _repo_faults(draft: Draft) -> Iterator[Fault]:
    if draft.submission_type in HOSTED_TYPES and not is_folder(draft.model_repo):
        try:
            validate_repo_id(draft.model_repo)
        except HFValidationError:
            yield "model_repo", "This is no repo on the Hugging Face Hub. Write it as org/name."


def _engine_faults(draft: Draft) -> Iterator[Fault]:
    if (engine := engine_of(draft)) is None:
        return
    choices = _ENGINES.get(draft.submission_type, ("transformers",))
    if engine.name not in choices:
        yield "engine", f"The type {draft.submission_type} runs on {' or '.join(choices)}."
        return
    try:
        engine.check_quantization(draft.quantization)
    except PermanentError as refusal:
        yield "quantization", str(refusal)


def _best_of_faults(data: Mapping[str, Any]) -> Iterator[Fault]:
    """From what was sent, since another faulty parameter must not hide this one."""
    params = data.get("generation_params")
    best_of = params.get("best_of") if isinstance(params, dict) else None
    if isinstance(best_of, int) and best_of > 1 and "reward_model" not in data:
        yield "generation_params", {"best_of": "Above 1, this needs a reward_model."}


def _address_faults(data: Mapping[str, Any]) -> Iterator[Fault]:
    if not isinstance(endpoint := data.get("endpoint"), dict):
        return
    if endpoint.get("provider") is None:
        if endpoint.get("base_url") is None:
            yield "endpoint", {"base_url": ["This field is required."]}
    elif own := [name for name in ("base_url", "api_key", "headers") if endpoint.get(name)]:
        yield "endpoint", dict.fromkeys(own, "Leave this out: the provider has its own.")


def _template_faults(draft: Draft) -> Iterator[Fault]:
    is_plain_text = not draft.endpoint or draft.endpoint.api == "completions"
    if draft.formatter and is_plain_text and (params := draft.generation_params):
        fault = "This is for a chat template, which a formatter replaces."
        if params.reasoning_effort:
            yield "generation_params", {"reasoning_effort": fault}
        if "chat_template_kwargs" in params.extra_body:
            yield "generation_params", {"extra_body": fault}


def capability_faults(capabilities: list[Any] | None, formatter: object) -> Iterator[Fault]:
    if capabilities and formatter:
        yield "capabilities", "A model with a formatter takes only text."


def _access_faults(draft: Draft, actor: User | None) -> Iterator[Fault]:
    if is_trusted(actor):
        return
    unlisted = "Only operators may use this host; ask one to list it for developers."
    if draft.submission_type in HOSTED_TYPES and is_folder(draft.model_repo):
        yield "model_repo", "Only operators may submit a folder; name a hub repo instead."
    if draft.endpoint and draft.endpoint.base_url and not is_listed(draft.endpoint.base_url):
        yield "endpoint", {"base_url": unlisted}
    # Other fields could take the slots, adapters or cache of an engine that others share.
    extra = draft.generation_params.extra_body if draft.generation_params else {}
    if draft.submission_type in HOSTED_TYPES and extra.keys() - {"chat_template_kwargs"}:
        fault = "On the arena's own engines, only operators may set more than chat_template_kwargs."
        yield "generation_params", {"extra_body": fault}
    if draft.function and not is_listed(draft.function.url):
        yield "function", {"url": unlisted}
    if draft.webhook and is_plainly_private(draft.webhook.url):
        yield "webhook", {"url": "Use a public address."}
