"""From a stored submission to what `inference` needs to get a reply from it."""

from dataclasses import replace
from typing import cast

from django.db.models import QuerySet

from arena.providers.addresses import reveal_headers
from arena.providers.servers import server_of
from arena.submissions.models import DeploymentState, Submission, SubmissionType
from inference.chat.params import GenerationParams
from inference.chat.recipes import (
    Api,
    Blend,
    Dialect,
    Function,
    Guard,
    Member,
    Recipe,
    Scorer,
    ServedModel,
    Server,
)
from inference.errors import ModelFailed
from inference.prompts.formatter import Formatter
from inference.providers.presets import preset_at
from inference.providers.pricing import Price

_SERVERS = (
    "provider",
    "artifact",
    "deployment",
    "reward_model__deployment",
    "guard_model__deployment__artifact",
)


def with_servers(submissions: QuerySet[Submission]) -> QuerySet[Submission]:
    """Of these, `recipe_of` needs no further query, except one for a blend."""
    return submissions.select_related(*_SERVERS)


def recipe_of(submission: Submission) -> Recipe:
    """Raises `inference.errors.ModelFailed` if a server that it needs is not ready."""
    if submission.submission_type == SubmissionType.BLEND:
        members = submission.members.select_related(*(f"member__{path}" for path in _SERVERS))
        return Blend(tuple(Member(recipe_of(m.member), m.weight, m.member_id) for m in members))
    guard = guard_of(submission.guard_model) if submission.guard_model else None
    if submission.submission_type == SubmissionType.FUNCTION:
        url, secret = submission.url.reveal(), submission.secret.reveal()
        return Function(url, secret, submission.allow_private, guard, submission.system_prompt)
    formatter = Formatter.stored(submission.formatter)
    unsent = submission.unsent_params
    params = {k: v for k, v in submission.generation_params.items() if k not in unsent}
    return ServedModel(
        server=_server(submission),
        params=GenerationParams.parse(params, has_formatter=bool(formatter)),
        formatter=formatter,
        scorer=scorer_of(submission.reward_model) if submission.reward_model else None,
        guard=guard,
        starts_in_reasoning=(submission.stress_check or {}).get("starts_in_reasoning", False),
        system_prompt=submission.system_prompt,
    )


def scorer_of(helper: Submission) -> Scorer:
    return Scorer(_server(helper), helper.head_weights)


def guard_of(helper: Submission) -> Guard:
    server = _server(helper)
    generative = helper.deployment and helper.deployment.artifact.info["task"] == "generate"
    return Guard(server, "generative" if generative else "classifier", **(helper.guard or {}))


def _server(submission: Submission) -> Server:
    price = Price.model_construct(**submission.price) if submission.price else None
    if submission.submission_type == SubmissionType.ENDPOINT:
        return replace(_endpoint(submission), api=cast(Api, submission.endpoint_api), price=price)
    deployment = submission.deployment
    if deployment is None or deployment.state != DeploymentState.READY:
        raise ModelFailed(f"The server of {submission} is not running.")
    adapter = submission.artifact if submission.artifact_id != deployment.artifact_id else None
    return Server(
        base_url=deployment.base_url,
        model=adapter.adapter_name if adapter else deployment.name,
        api_key=deployment.api_key.reveal(),
        dialect=cast(Dialect, deployment.engine),
        allow_private=True,
        price=price,
    )


def _endpoint(submission: Submission) -> Server:
    if submission.provider:
        return server_of(submission.provider, submission.endpoint_model)
    base_url = submission.url.reveal()
    return Server(
        base_url=base_url,
        model=submission.endpoint_model,
        api_key=submission.secret.reveal(),
        headers=tuple(reveal_headers(submission.headers).items()),
        preset=preset_at(base_url),
        allow_private=submission.allow_private,
    )
