"""The operators' pages of voters, votes and reports."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.db.models import Count, Model, Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from arena.accounts.access import SignedInRequest, operator_required
from arena.battles.models import Exclusion, Turn, Vote, Voter
from arena.battles.moderation import listings
from arena.battles.moderation.actions import MAX_REASON_LENGTH, Actions
from arena.battles.texts import checked_text
from arena.battles.voting.exclusions import votes_of
from arena.core.errors import InvalidInput
from arena.core.web.responses import redirect_back

ROWS_PER_PAGE = 50
SHOWN = {**listings.STANDINGS, "networks": Q(kind=Voter.Kind.NETWORK)}


class VoteFilter(forms.Form):
    counted = forms.TypedChoiceField(
        label="Show",
        choices={"": "All votes", "true": "Counted", "false": "Excluded"},
        coerce=lambda value: value == "true",
        empty_value=None,
        required=False,
    )
    excluded_reason = forms.CharField(
        label="Reason",
        empty_value=None,
        required=False,
        widget=forms.Select(
            choices=[
                ("", "Any"),
                *((code, code.replace("_", " ").capitalize()) for code in Exclusion.values),
            ]
        ),
    )
    submission = forms.CharField(label="Model's name or id", empty_value=None, required=False)


class VoterFilter(forms.Form):
    standing = forms.ChoiceField(
        label="Show",
        choices={"": "All voters", **{name: name.title() for name in SHOWN}},
        required=False,
    )
    name = forms.CharField(label="User name, or id in a product or file", required=False)


@operator_required
@require_safe
def votes(request: SignedInRequest) -> HttpResponse:
    form = VoteFilter(request.GET)
    page = _page(request, _votes(**_sound_filters(form)))
    return render(request, "moderation/votes.html", {"form": form, "page": page})


@operator_required
@require_safe
def vote(request: SignedInRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(listings.list_votes(), pk=pk)
    complete = Turn.objects.filter(battle__vote=pk, state=Turn.State.COMPLETE).with_replies()
    turns = [{"prompt": t.prompt, "a": t.reply("a"), "b": t.reply("b")} for t in complete]
    return render(request, "moderation/vote.html", {"vote": found, "turns": turns})


@operator_required
@require_safe
def voters(request: SignedInRequest) -> HttpResponse:
    form = VoterFilter(request.GET)
    filters = _sound_filters(form)
    shown = SHOWN.get(filters.get("standing", ""), ~SHOWN["networks"])
    page = _page(request, listings.all_voters(name=filters.get("name")).filter(shown))
    context = {
        "form": form,
        "page": page,
        "voters": [(each, listings.known_name(each)) for each in page],
        "num_flagged": Voter.objects.filter(listings.STANDINGS["flagged"]).count(),
    }
    return render(request, "moderation/voters.html", context)


@operator_required
@require_safe
def voter(request: SignedInRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(listings.all_voters(), pk=pk)
    excluded = votes_of(pk).exclude(excluded_reason="").values_list("excluded_reason")
    context = {
        "voter": found,
        "name": listings.known_name(found),
        "page": _page(request, _votes(voter=pk)),
        "exclusions": [
            (Exclusion.explain(reason), count)
            for reason, count in excluded.annotate(count=Count("pk")).order_by("-count")[:10]
        ],
        "has_text": found.conversations.filter(erased_at=None).exists(),
    }
    return render(request, "moderation/voter.html", context)


@operator_required
@require_safe
def reports(request: SignedInRequest) -> HttpResponse:
    resolved = request.GET.get("resolved") == "true"
    page = _page(request, listings.list_reports(resolved=resolved))
    return render(request, "moderation/reports.html", {"page": page, "resolved": resolved})


@operator_required
@require_POST
def act(request: SignedInRequest, pk: int, model: type[Model], actions: Actions) -> HttpResponse:
    perform(request, get_object_or_404(model, pk=pk), actions)
    return redirect_back(request, reverse(f"battles:{model._meta.model_name}s"))


def perform(request: SignedInRequest, target: Model, actions: Actions) -> None:
    if (action := actions.get(request.POST.get("action", ""))) is None:
        raise InvalidInput({"action": f"Use one of {', '.join(actions)}."})
    reason = checked_text(
        "reason", request.POST.get("reason", ""), max_length=MAX_REASON_LENGTH, required=False
    )
    action.perform(target, actor=request.user, reason=reason)
    messages.success(request, action.outcome)


def _sound_filters(form: forms.Form) -> dict[str, Any]:
    """Leaves out a faulty filter, which the form then names."""
    form.is_valid()
    return form.cleaned_data


def _votes(**filters: Any) -> QuerySet[Vote]:
    return listings.list_votes(**filters).prefetch_related("submission_a", "submission_b")


def _page(request: SignedInRequest, rows: QuerySet[Any]) -> Page[Any]:
    return Paginator(rows, ROWS_PER_PAGE).get_page(request.GET.get("page"))
