from typing import Any

from django import template

from arena.submissions.models import Submission
from arena.training.lookup import training_behind
from arena.training.models import Training
from inference.artifacts.folder import is_folder

register = template.Library()


@register.inclusion_tag("training/_lineage.html", takes_context=True)
def lineage(context: template.Context, submission: Submission) -> dict[str, Any]:
    own = training_behind(submission)
    return {
        "own": own,
        "is_from_folder": own and is_folder(own.base_model),
        "of_helper": training_behind(submission.reward_model),
        "submission": submission,
        "is_operator": getattr(context.get("user"), "is_operator", False),
    }


@register.inclusion_tag("training/_reserved.html")
def room_held_by_trainings() -> dict[str, Any]:
    return {"trainings": Training.objects.filter(placement__isnull=False)}
