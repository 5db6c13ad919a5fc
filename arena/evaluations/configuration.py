"""Changing how submissions are measured."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.core.audit import record_change
from arena.core.encryption import Secret, fingerprint
from arena.core.errors import InvalidInput
from arena.core.policy import current_policy
from arena.evaluations.models import Judge, Kind, Run, Setup, State
from arena.evaluations.running.judge_costs import price_at, provider_of
from arena.evaluations.running.locking import evaluations_lock
from arena.evaluations.running.plans import Plan, current_setup, plans_of
from arena.evaluations.running.runs import follow_new_plans
from arena.evaluations.running.samples import sample_prompts
from arena.providers.addresses import check_base_url, check_url
from arena.submissions.models import ACTIVE, HELPER_TYPES, Submission, SubmissionType

# A blend or a function has no one server that could be asked with a judge's parameters.
JUDGE_TYPES = tuple(
    kind for kind in SubmissionType if kind not in ("blend", "function", SubmissionType.GUARD)
)
CHAT_TYPES = tuple(kind for kind in SubmissionType if kind not in HELPER_TYPES)
ROLES = {
    "judge": JUDGE_TYPES,
    "baseline": CHAT_TYPES,
    "safety_model": (SubmissionType.GUARD,),
}
_ALTERNATIVES = {
    ("judge", "judge_endpoint"): "Choose one judge: a submission or an endpoint.",
    ("baseline", "baseline_outputs"): "Choose one baseline: a submission or stored outputs.",
}


def update_setup(changes: Mapping[str, Any], *, actor: User | None) -> Setup:
    """`judge` is a submission, and `judge_endpoint` is `{base_url, model, api_key?}`.

    Choosing one kind of judge or baseline drops the other. Scores made under other settings are
    measured again.
    """
    require_operator(actor)
    with evaluations_lock():
        setup = current_setup()
        if faults := dict(choice_faults(setup, changes)):
            raise InvalidInput(faults)
        before = _audited(setup)
        _apply(setup, changes)
        plans = plans_of(setup)
        if faults := dict(_faults(setup, plans[Kind.WIN_RATE])):
            raise InvalidInput(faults)
        if changes.get("judge_endpoint") and setup.judge:
            _require_price(setup.judge)
        setup.save()
        after = _audited(setup)
        if (changes.get("judge_endpoint") or {}).get("api_key"):
            after["api_key"] = "a new key"
            # Failures under the old key no longer stand for these settings, so they are made anew.
            Run.objects.filter(judge=setup.judge, state=State.FAILED).update(signature="")
        follow_new_plans(plans)
        record_change(actor, "change evaluation settings", before=before, after=after)
    return setup


def _require_price(judge: Judge) -> None:
    provider = provider_of(judge)
    if provider and provider.needs_prices and not price_at(provider, judge.model):
        fault = (
            f"This key spends the budget of {provider}. First submit the model there, with a price."
        )
        raise InvalidInput({"judge_endpoint": {"model": fault}})


def _audited(setup: Setup) -> dict[str, object]:
    """An endpoint's path and key are secrets, so the log has its host and whether it has a key."""
    values = {field.name: getattr(setup, field.name) for field in Setup._meta.fields}
    judge = setup.judge
    return values | {
        "judge_host": judge and urlsplit(judge.address).hostname,
        "api_key": "a stored key" if judge and judge.api_key else None,
    }


def choice_faults(setup: Setup, changes: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for (one, other), fault in _ALTERNATIVES.items():
        if changes.get(one) and changes.get(other):
            yield other, fault
    drops_classifier = setup.safety_model and changes.get("safety_model", True) is None
    if drops_classifier and current_policy().min_family_friendly_score:
        yield "safety_model", "The policy's safety threshold needs it. Clear that threshold first."
    held = {"judge": setup.judge and setup.judge.submission}
    for name, kinds in ROLES.items():
        chosen: Submission | None = changes.get(name)
        if chosen is None or chosen == held.get(name, getattr(setup, name)):
            continue
        if chosen.submission_type not in kinds:
            yield name, f"Choose a submission of the type {' or '.join(kinds)}."
        elif chosen.status not in ACTIVE:
            yield name, f"{chosen} is {chosen.status}; activate it first."
    endpoint = changes.get("judge_endpoint")
    if endpoint and not changes.get("judge") and (faults := dict(_endpoint_faults(endpoint))):
        yield "judge_endpoint", faults


def _endpoint_faults(endpoint: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    try:
        check_base_url(check_url(endpoint["base_url"]))
    except ValueError as error:
        yield "base_url", f"{error}."
    key = endpoint.get("api_key", "")
    if not (key.isascii() and key.isprintable()):
        yield "api_key", "A key holds only printable ASCII characters."


def _apply(setup: Setup, changes: Mapping[str, Any]) -> None:
    setup.judge = _judge_after(setup.judge, changes)
    if changes.get("baseline") or changes.get("baseline_outputs"):
        setup.baseline = setup.baseline_outputs = None
    for name, value in changes.items():
        if name not in ("judge", "judge_endpoint"):
            setattr(setup, name, value)


def _judge_after(judge: Judge | None, changes: Mapping[str, Any]) -> Judge | None:
    if submission := changes.get("judge"):
        identity = f"submission {submission.pk}"
        return Judge.objects.get_or_create(identity=identity, submission=submission)[0]
    if endpoint := changes.get("judge_endpoint"):
        return _endpoint_judge(judge, **endpoint)
    is_cleared = ("judge" if judge and judge.submission else "judge_endpoint") in changes
    return None if is_cleared else judge


def _endpoint_judge(
    current: Judge | None, *, base_url: str, model: str, api_key: str | None = None
) -> Judge:
    """With no key, the stored one stays, but it never follows the judge to another address."""
    base_url = check_base_url(check_url(base_url))
    columns = {"model": model, "base_url": Secret.seal(base_url)}
    address = fingerprint("judge address", base_url)
    if api_key is not None:
        columns["api_key"] = Secret.seal(api_key)
    elif current and current.identity.startswith(address):
        columns["api_key"] = current.api_key
    identity = address + fingerprint("judge model", model)
    return Judge.objects.update_or_create(identity=identity, defaults=columns)[0]


def _faults(setup: Setup, win_rate: Plan) -> Iterator[tuple[str, Any]]:
    try:
        setup.clean_fields(exclude=[field.name for field in Setup._meta.fields if field.null])
    except ValidationError as error:
        yield from error.message_dict.items()
        return
    if setup.character_prompts and not setup.character_prompts.has_personas:
        yield "character_prompts", "Every prompt of this set needs a persona."
    if win_rate.baseline_outputs and not sample_prompts(win_rate):
        yield (
            "baseline_outputs",
            f"These outputs answer no prompt of {win_rate.prompt_set}. Upload their file as a "
            "prompt set too, and choose it for the win rate.",
        )
