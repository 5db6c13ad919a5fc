"""Which models can take a message whole. The system text and the newest message are never cut."""

import math
from collections.abc import Iterable
from datetime import timedelta

from django.utils import timezone

from arena.battles.models import Failure
from arena.core.errors import InvalidInput
from arena.submissions.models import RUNNING, BlendMember, Submission, SubmissionType
from inference.chat.request import ChatRequest
from inference.prompts.fitting import essential_tokens, estimate_tokens
from inference.prompts.formatter import Formatter
from inference.prompts.personas import with_system_prompt

# An endpoint's limit is kept by the same estimate. Our own servers count, and may find more.
_MARGIN_FOR_COUNTING = 1.2
_REFUSALS_ARE_REMEMBERED = timedelta(days=1)
# Below this, a refusal says more about that text than about the model.
_LONG_ENOUGH_TO_REMEMBER = 256


def excess_tokens(request: ChatRequest) -> dict[int, int]:
    """For each running submission that cannot take the request, by how much it is too long."""
    rows = Submission.objects.filter(status__in=RUNNING).values_list(
        *("pk", "submission_type", "endpoint_api", "formatter", "system_prompt"),
        "generation_params__max_input_tokens",
    )
    plain, excess = essential_tokens(request), {}
    for key, kind, api, templates, system_prompt, limit in rows:
        if limit is None:
            continue
        formatter = Formatter.stored(templates) or (Formatter() if api == "completions" else None)
        whole = with_system_prompt(request, system_prompt)
        needed = essential_tokens(whole, formatter) if formatter or system_prompt else plain
        room = limit if kind == SubmissionType.ENDPOINT else limit / _MARGIN_FOR_COUNTING
        if needed > room:
            excess[key] = math.ceil(needed - room)
    if excess:
        members = BlendMember.objects.filter(member__in=excess).values_list("blend", "member")
        for blend, member in members:
            excess[blend] = max(excess.get(blend, 0), excess[member])
    return excess


def recently_refused(request: ChatRequest) -> set[int]:
    """Submissions whose server lately found as many tokens too long, despite their limits."""
    if (tokens := essential_tokens(request)) < _LONG_ENOUGH_TO_REMEMBER:
        return set()
    refusals = Failure.objects.filter(
        cause=Failure.Cause.TOO_LONG,
        prompt_tokens__lte=tokens,
        created_at__gt=timezone.now() - _REFUSALS_ARE_REMEMBERED,
    )
    return set(refusals.values_list("submission", flat=True))


def require_room(request: ChatRequest, excess: dict[int, int], among: Iterable[int]) -> None:
    """Refuses, with the limit, unless two of these submissions can take the request."""
    _, over, *_ = sorted(excess.get(key, 0) for key in among)
    if not over:
        return
    text = request.last_user_text
    # Two tokens to spare, as each part of a prompt is rounded up by itself.
    share = 1 - (over + 2) / max(estimate_tokens(text), 1)
    if (limit := int(len(text) * share)) < 1:
        fault = "The character or the system text leaves these models no room for a message."
    else:
        fault = (
            f"The models can read about {limit:,} characters at once, and this message has"
            f" {len(text):,}. Shorten it."
        )
    raise InvalidInput({"text": fault})
