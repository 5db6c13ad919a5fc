from typing import Any

from django import template

from arena.developers.actions import offered_actions
from arena.submissions.models import Submission
from inference.artifacts.disk import format_bytes

register = template.Library()
register.filter("bytes", format_bytes)


@register.inclusion_tag("operations/_actions.html", takes_context=True)
def lifecycle_buttons(context: template.Context, submission: Submission) -> dict[str, Any]:
    request = context["request"]
    actions = offered_actions(submission, request.user)
    return {"submission": submission, "actions": actions, "request": request}
