"""A developer's own page: their submissions, tokens and account."""

from typing import Any

from allauth.socialaccount.models import SocialAccount
from django import forms
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from arena.accounts import tokens
from arena.accounts.access import SignedInRequest
from arena.accounts.links import site_url
from arena.battles.privacy.erasure import erase_own_conversations
from arena.battles.voters import Visitor
from arena.core.errors import Conflict
from arena.core.policy import current_policy
from arena.developers.account_deletion import delete_account
from arena.leaderboard.standings import standings_of
from arena.submissions.models import ACTIVE

SUBMISSIONS_PER_PAGE = 25
MAX_TOKENS = 20


class TokenForm(forms.Form):
    name = forms.CharField(label="What is the token for?", max_length=100)


class DeletionForm(forms.Form):
    username = forms.CharField(label="Type your user name to confirm")


@login_required
@require_safe
def mine(request: SignedInRequest) -> HttpResponse:
    submissions = request.user.submissions.select_related("previous").order_by("-id")
    page = Paginator(submissions, SUBMISSIONS_PER_PAGE).get_page(request.GET.get("page"))
    standings = standings_of([*page, *(each.previous for each in page if each.previous)])
    context = {
        "page": page,
        "rows": [(submission, standings[submission.pk]) for submission in page],
        "rated": {key for key, standing in standings.items() if standing["num_battles"]},
        "num_active": submissions.filter(status__in=ACTIVE).count(),
        "max_active": current_policy().max_active_per_developer,
        "is_connected": SocialAccount.objects.filter(user=request.user).exists(),
    }
    return render(request, "developers/mine.html", context | _tokens(request))


@login_required
@require_POST
@never_cache
def create_token(request: SignedInRequest) -> HttpResponse:
    form, context = TokenForm(request.POST), _tokens(request)
    if context["tokens"].count() >= MAX_TOKENS:
        form.add_error("name", f"You have {MAX_TOKENS} tokens. Revoke one first.")
    if form.is_valid():
        name = form.cleaned_data["name"]
        context["new_token"] = tokens.create_token(request.user, name=name, actor=request.user)
    else:
        context["form"] = form
    return render(request, "developers/_tokens.html", context)


@login_required
@require_POST
def revoke_token(request: SignedInRequest, token_id: int) -> HttpResponse:
    tokens.revoke_token(token_id, actor=request.user)
    messages.success(request, "The token is revoked.")
    return redirect("developers:mine")


@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def delete(request: SignedInRequest) -> HttpResponse:
    form = DeletionForm(request.POST if request.method == "POST" else None)
    if form.is_valid() and form.cleaned_data["username"] != request.user.username:
        form.add_error("username", "That is not your user name.")
    if form.is_valid():
        try:
            delete_account(request.user)
        except Conflict as refusal:
            form.add_error(None, str(refusal))
        else:
            erase_own_conversations(Visitor.of(request.COOKIES, None))
            auth.logout(request)
            messages.success(request, "Your account is deleted.")
            return redirect("/")
    return render(request, "developers/delete.html", {"form": form})


def _tokens(request: SignedInRequest) -> dict[str, Any]:
    return {
        "form": TokenForm(),
        "tokens": request.user.api_tokens.filter(revoked_at=None).order_by("-id"),
        "site_url": site_url(request),
    }
