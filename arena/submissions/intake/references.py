"""The helpers and blend members that a draft names."""

from collections.abc import Iterator

from arena.accounts.models import User
from arena.submissions.intake.draft import Draft
from arena.submissions.lookup import may_manage, submitted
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


def reference_faults(draft: Draft, actor: User | None) -> Iterator[tuple[str, list[str]]]:
    rows = referenced(draft)
    for field, ids in _ids(draft).items():
        faults = [fault for each in ids if (fault := _fault(field, each, rows.get(each), actor))]
        if len(set(ids)) < len(ids):
            faults.append("Name each member once.")
        if faults:
            yield field, faults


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
