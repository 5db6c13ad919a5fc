"""The operators' page of accounts and invitations."""

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from arena.accounts import invitations
from arena.accounts.access import SignedInRequest, operator_required
from arena.accounts.links import site_url
from arena.accounts.models import User
from arena.accounts.users import find_account, issue_password_link, update_account
from arena.core.errors import Conflict, InvalidInput

ACCOUNTS_PER_PAGE = 50
_CHANGES = {
    "promote": ({"is_operator": True}, "is now an operator"),
    "demote": ({"is_operator": False}, "is no longer an operator"),
    "switch-on": ({"is_active": True}, "is switched on"),
    "switch-off": ({"is_active": False}, "is switched off. Their submissions run on"),
}


class InvitationForm(forms.Form):
    note = forms.CharField(label="Whom is it for?", max_length=100, required=False)


@operator_required
@require_safe
def accounts_page(request: SignedInRequest) -> HttpResponse:
    search = request.GET.get("q", "").replace("\0", "").strip()[:150]
    users = User.objects.filter(username__icontains=search).order_by("-is_staff", "username")
    context = {
        "search": search,
        "page": Paginator(users, ACCOUNTS_PER_PAGE).get_page(request.GET.get("page")),
        "form": InvitationForm(),
        "invitations": invitations.open_invitations(),
    }
    return render(request, "accounts/manage.html", context)


@operator_required
@require_POST
def change_account(request: SignedInRequest, username: str) -> HttpResponse:
    if (action := request.POST.get("action", "")) not in _CHANGES:
        raise InvalidInput({"action": f"Use one of {', '.join(_CHANGES)}."})
    changes, outcome = _CHANGES[action]
    try:
        user = update_account(find_account(username), actor=request.user, **changes)
    except Conflict as refusal:
        messages.error(request, str(refusal))
        return redirect("accounts")
    messages.success(request, f"{user} {outcome}.")
    return redirect("/" if user == request.user and not user.is_operator else "accounts")


@operator_required
@require_POST
@never_cache
def password_link(request: SignedInRequest, username: str) -> HttpResponse:
    user = find_account(username)
    link = site_url(request, issue_password_link(user, actor=request.user))
    return render(request, "accounts/_password_link.html", {"account": user, "link": link})


@operator_required
@require_POST
@never_cache
def invite(request: SignedInRequest) -> HttpResponse:
    form = InvitationForm(request.POST)
    context = {"form": form, "invitations": invitations.open_invitations(), "link": ""}
    if form.is_valid():
        _, path = invitations.invite(note=form.cleaned_data["note"], actor=request.user)
        context |= {"form": InvitationForm(), "link": site_url(request, path)}
    return render(request, "accounts/_invitations.html", context)


@operator_required
@require_POST
def withdraw_invitation(request: SignedInRequest, invitation_id: int) -> HttpResponse:
    invitations.withdraw_invitation(invitation_id, actor=request.user)
    messages.success(request, "The invitation is withdrawn.")
    return redirect("accounts")
