"""New submissions, and new versions of old ones."""

from collections.abc import Mapping
from typing import Any

from django.conf import settings

from arena.accounts.models import User
from arena.core.audit import actor_name, record_action
from arena.core.encryption import Secret, UnreadableSecret
from arena.core.errors import InvalidInput, NotFound
from arena.core.rate_limits import enforce_rate_limit
from arena.providers.addresses import seal_headers
from arena.providers.models import Provider
from arena.submissions.intake.draft import Draft, without_blanks
from arena.submissions.intake.ids import format_id, name_of, next_version
from arena.submissions.intake.references import reference_faults, referenced
from arena.submissions.intake.rules import FIELDS_BY_TYPE, checked_draft, engine_of
from arena.submissions.intake.versions import public_part, with_changes
from arena.submissions.lifecycle.actions import check_reason
from arena.submissions.lifecycle.roster import check_quota, roster_lock
from arena.submissions.lifecycle.transitions import start_first_run
from arena.submissions.lookup import is_trusted, require_manager
from arena.submissions.models import Status, Submission, SubmissionType
from inference.chat.params import SAMPLING_FIELDS
from inference.prompts.formatter import Formatter
from inference.providers.presets import OTHER, PRESETS, preset_at
from inference.validation import WHOLE_OBJECT


def create_submission(data: object, *, actor: User | None) -> Submission:
    """`data` is the JSON object of the API. The submission comes back pending."""
    return _submit(_as_object(data), actor, previous=None)


def resubmit(submission: Submission, changes: object, *, actor: User | None) -> Submission:
    """The next version, with the same owner and a new rating. The old one stays as it is.

    `changes` holds the fields that differ, and may hold a `reason`.
    """
    require_manager(actor, submission)
    if submission.status == Status.EXTERNAL:
        raise NotFound("An imported model has no recipe to submit again.")
    fields = dict(_as_object(changes))
    reason = check_reason(fields.pop("reason", ""))
    return _submit(with_changes(submission, fields, actor), actor, submission, reason)


def _as_object(data: object) -> Mapping[str, Any]:
    if not isinstance(data, Mapping):
        raise InvalidInput({WHOLE_OBJECT: "Expected an object."})
    return data


def _submit(
    data: Mapping[str, Any], actor: User | None, previous: Submission | None, reason: str = ""
) -> Submission:
    data = without_blanks(data)
    draft = checked_draft(data, actor)
    if actor and not is_trusted(actor):
        enforce_rate_limit("submissions", actor.pk, settings.RINGSIDE_SUBMIT_RATE)
    owner = previous.owner if previous and previous.owner else actor
    submission = Submission(
        previous=previous,
        owner=owner,
        developer_uid=actor_name(owner),
        is_internal_developer=is_trusted(owner),
        sent=public_part(data),
        status_reason=reason,
        **_recipe_columns(draft),
        **_address_columns(draft, trusted=is_trusted(actor)),
    )
    if previous and draft.webhook and _has_webhook_of(previous, draft.webhook.url):
        # Resubmitting it does not make an operator vouch for a developer's address.
        submission.webhook_allow_private &= previous.webhook_allow_private
    with roster_lock():
        check_quota(actor)
        if draft.endpoint and draft.endpoint.provider:
            providers = Provider.objects.select_for_update()
            submission.provider = providers.filter(name=draft.endpoint.provider).first()
        _limit_input(submission)
        # Again, as a helper may have been removed since the draft was checked.
        if faults := dict(reference_faults(draft, actor)):
            raise InvalidInput(faults)
        _insert(submission, draft)
        start_first_run(submission, actor=actor_name(actor))
        record_action(actor, "create submission", target=submission, detail=reason)
    return submission


def _limit_input(submission: Submission) -> None:
    """Where the server would cut a long prompt in silence, the arena keeps the limit."""
    if submission.submission_type != SubmissionType.ENDPOINT:
        return
    provider, params = submission.provider, submission.generation_params
    preset = PRESETS.get(provider.preset if provider else preset_at(submission.url.reveal()), OTHER)
    params["max_input_tokens"] = params["max_input_tokens"] or preset.max_input_tokens


def _has_webhook_of(previous: Submission, url: str) -> bool:
    try:
        return previous.webhook_url.reveal() == url
    except UnreadableSecret:
        return False


def _insert(submission: Submission, draft: Draft) -> None:
    others = referenced(draft)
    namesakes = Submission.objects.filter(name=name_of(draft.model_repo))
    submission.name = name_of(draft.model_repo)
    submission.version = next_version(draft.model_repo)
    submission.submission_id = format_id(draft.model_repo, submission.version)
    submission.attempts = namesakes.count() + 1
    submission.reward_model = others.get(draft.reward_model or "")
    submission.guard_model = others.get(draft.guard_model or "")
    namesakes.update(attempts=submission.attempts)
    submission.save()
    for member in draft.members or ():
        submission.members.create(member=others[member.submission_id], weight=member.weight)


def _recipe_columns(draft: Draft) -> dict[str, Any]:
    engine = engine_of(draft)
    columns: dict[str, Any] = {
        "submission_type": draft.submission_type,
        "model_repo": draft.model_repo,
        "model_name": draft.model_name or "",
        "revision": draft.revision or "",
        "gguf_file": draft.gguf_file or "",
        "engine": engine.name if engine else "",
        "quantization": draft.quantization or "",
        "hf_auth_token": Secret.seal(draft.hf_auth_token),
        "head_weights": draft.head_weights,
        "guard": draft.guard.as_dict() if draft.guard else None,
        "system_prompt": draft.system_prompt or "",
        "price": draft.price.as_dict() if draft.price else None,
        "capabilities": draft.capabilities or [],
    }
    if draft.generation_params and "generation_params" in FIELDS_BY_TYPE[draft.submission_type]:
        columns["generation_params"] = draft.generation_params.as_dict()
        if draft.endpoint:
            given = draft.generation_params.model_fields_set
            columns["unsent_params"] = [name for name in SAMPLING_FIELDS if name not in given]
        if isinstance(draft.formatter, Formatter):
            columns["formatter"] = draft.formatter.as_dict()
    return columns


def _address_columns(draft: Draft, *, trusted: bool) -> dict[str, Any]:
    # An endpoint or function is an operator's own, or on a host that an operator listed.
    columns: dict[str, Any] = {"allow_private": trusted or bool(draft.endpoint or draft.function)}
    if endpoint := draft.endpoint:
        columns |= {"url": Secret.seal(endpoint.base_url), "secret": Secret.seal(endpoint.api_key)}
        columns |= {"endpoint_model": endpoint.model, "endpoint_api": endpoint.api}
        columns["headers"] = seal_headers(endpoint.headers)
    if function := draft.function:
        columns |= {"url": Secret.seal(function.url), "secret": Secret.seal(function.secret)}
    if webhook := draft.webhook:
        columns["webhook_url"] = Secret.seal(webhook.url)
        columns["webhook_secret"] = Secret.seal(webhook.secret)
        columns["webhook_allow_private"] = trusted
    return columns
