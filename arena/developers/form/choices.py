"""The fields whose options depend on who submits, and on this arena's engines."""

from django import forms
from django.db.models import Q

from arena.accounts.models import User
from arena.developers.form.fields import choice, weight_field
from arena.providers.models import Provider
from arena.submissions.deployments import hosting
from arena.submissions.models import ACTIVE, HELPER_TYPES, Submission, SubmissionType

# A request may carry a thousand fields, and each possible member takes one.
MAX_CANDIDATES = 200


def make_choices(user: User, previous: Submission | None) -> dict[str, forms.Field]:
    """What `previous` used stays on offer even if it has stopped, so that it is never dropped
    in silence. Submitting then says what is wrong with it."""
    usable = Submission.objects.filter(status__in=ACTIVE).order_by("-id")
    if not user.is_operator:
        shared = Q(submission_type__in=HELPER_TYPES, is_internal_developer=True)
        usable = usable.filter(Q(owner=user) | shared)
    helpers = list(usable.filter(submission_type__in=HELPER_TYPES))
    others = usable.exclude(submission_type__in=[*HELPER_TYPES, SubmissionType.BLEND])
    members = list(others[:MAX_CANDIDATES])
    if previous:
        helpers += filter(None, (previous.reward_model, previous.guard_model))
        members += [row.member for row in previous.members.select_related("member")]
    guards = [row for row in helpers if row.submission_type == SubmissionType.GUARD]
    scorers = [row for row in helpers if row not in guards]
    return {
        "reward_model": _helper("Reward model", scorers, "It picks the best of several replies."),
        "guard_model": _helper("Guard", guards, "It drops unsafe replies."),
        **{f"members.{row.submission_id}": weight_field(_label(row)) for row in members},
        **_engine_fields(),
        **_provider_field(user),
    }


def _provider_field(user: User) -> dict[str, forms.Field]:
    names = Provider.objects.values_list("name", flat=True) if user.is_operator else ()
    options = {"": "None", **{name: name for name in names}}
    help_text = "In place of a URL, key and headers."
    return {"endpoint.provider": choice("Saved provider", options, help_text)} if names else {}


def _helper(label: str, rows: list[Submission], help_text: str) -> forms.Field:
    if not rows:
        help_text += " None is running; submit one first."
    return choice(
        label, {"": "None", **{row.submission_id: _label(row) for row in rows}}, help_text
    )


def _label(row: Submission) -> str:
    return row.label if row.is_running else f"{row.label}, {row.get_status_display().lower()}"


def _engine_fields() -> dict[str, forms.Field]:
    engines = hosting.engines().all()
    methods = {method: method for engine in engines for method in engine.quantization_methods}
    return {
        "engine": choice("Engine", {"": "Automatic", **{each.name: each.name for each in engines}}),
        "quantization": choice(
            "Quantization", {"": "None", **methods}, "It depends on the engine."
        ),
    }
