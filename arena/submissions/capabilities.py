"""Which submissions can take a request's tools, images or response format."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from arena.submissions.models import BlendMember, Submission, SubmissionType
from inference.chat.recipes import Capability
from inference.chat.request import ChatRequest


def needs_of(request: ChatRequest) -> list[Capability]:
    messages = request.messages
    parts = (
        part for each in messages if not isinstance(each.content, str) for part in each.content
    )
    signs: dict[Capability, object] = {
        "tools": request.tools or any(each.tool_calls or each.role == "tool" for each in messages),
        "vision": any(part["type"] == "image_url" for part in parts),
        "json": request.response_format and request.response_format.get("type") != "text",
    }
    return [name for name, is_needed in signs.items() if is_needed]


def capable_of(submissions: QuerySet[Submission], request: ChatRequest) -> QuerySet[Submission]:
    """A blend has what all of its members have."""
    for need in needs_of(request):
        # As text, since SQLite cannot look inside a JSON list. No name is part of another.
        members = BlendMember.objects.filter(blend=OuterRef("pk"))
        lacking = members.exclude(member__capabilities__icontains=need)
        whole_blend = Q(submission_type=SubmissionType.BLEND) & ~Exists(lacking)
        submissions = submissions.filter(Q(capabilities__icontains=need) | whole_blend)
    return submissions
