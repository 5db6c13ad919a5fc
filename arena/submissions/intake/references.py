"""The provider, helpers and blend members that a draft names."""

from collections.abc import Iterator
from typing import Any

from arena.accounts.models import User
from arena.providers.models import Provider
from arena.submissions.intake.draft import Draft
from arena.submissions.lookup import is_trusted, may_manage, submitted
from arena.submissions.models import ACTIVE, Submission, SubmissionType

_TYPES = {
    "reward_model": (SubmissionType.REWARD, SubmissionType.MULTIHEAD_REWARD),
    "guard_model": (SubmissionType.GUARD,),
    "members": (
        SubmissionType.BASIC,
        SubmissionType.GGUF,
        SubmissionType.ENDPOINT,
        SubmissionType.FUNCTION,
    ),
}


def referenced(draft: Draft) -> dict[str, Submission]:
    ids = [each for group in _ids(draft).values() for each in group]
    return submitted().in_bulk(ids, field_name="submission_id")


def reference_faults(draft: Draft, actor: User | None) -> Iterator[tuple[str, Any]]:
    yield from _provider_faults(draft, actor)
    rows = referenced(draft)
    for field, ids in _ids(draft).items():
        faults = [fault for each in ids if (fault := _fault(field, each, rows.get(each), actor))]
        if len(set(ids)) < len(ids):
            faults.append("Name each member once.")
        if faults:
            yield field, faults


def _provider_faults(draft: Draft, actor: User | None) -> Iterator[tuple[str, Any]]:
    if not (draft.endpoint and (name := draft.endpoint.provider)):
        return
    if not is_trusted(actor):
        yield "endpoint", {"provider": "Only operators may use a saved provider."}
    elif (provider := Provider.objects.filter(name=name).first()) is None:
        yield "endpoint", {"provider": f"There is no provider {name}."}
    elif provider.needs_prices and draft.price is None:
        yield "price", needs_a_price(provider)


def needs_a_price(provider: Provider) -> str:
    return f"Give a price, as {provider} has a monthly budget."


def _ids(draft: Draft) -> dict[str, list[str]]:
    return {
        "reward_model": [draft.reward_model] if draft.reward_model else [],
        "guard_model": [draft.guard_model] if draft.guard_model else [],
        "members": [member.submission_id for member in draft.members or ()],
    }


def _fault(field: str, name: str, row: Submission | None, actor: User | None) -> str | None:
    if row is None:
        return f"There is no submission {name}."
    if row.submission_type not in _TYPES[field]:
        return f"{name} is of the type {row.submission_type}, not {' or '.join(_TYPES[field])}."
    # What is needed cannot be removed, so a stranger must not be able to pin it.
    is_shared = row.is_helper and row.is_internal_developer
    if not (actor is None or is_shared or may_manage(actor, row)):
        return f"{name} belongs to another developer."
    if row.status not in ACTIVE:
        return f"{name} is {row.status}; it must be pending or running."
    return None
