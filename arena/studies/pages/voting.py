"""The pages behind a study's links. The link is all that a voter needs."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods
from django_htmx.http import HttpResponseClientRefresh

from arena.core.errors import Conflict, InvalidInput
from arena.core.rate_limits import enforce_rate_limit
from arena.core.web.polling import render_live
from arena.studies import managing, voting
from arena.studies.models import Invitation, State, Winner
from arena.studies.pages.forms import NameForm, VoteForm

COOKIE_NAME = "study_voter"
COOKIE_LIFETIME = timedelta(days=90)
REASON_KEYS = "qwertyuio"
JOINING_RATE = "60/minute"


@never_cache
@require_http_methods(["GET", "POST"])
def join(request: HttpRequest, study_code: str) -> HttpResponse:
    """Gives a newcomer a link of their own, and leads whoever comes back to theirs."""
    study = managing.find_by_link(study_code)
    code = request.COOKIES.get(COOKIE_NAME, "")
    if code.isprintable() and (known := study.invitations.filter(code=code).first()):
        return redirect("studies:vote", known.code)
    form = NameForm(request.POST if request.method == "POST" else None)
    if study.state != State.CLOSED and form.is_valid():
        enforce_rate_limit("new voters", study.pk, JOINING_RATE)
        try:
            voter = managing.invite(study, form.cleaned_data["name"])
        except Conflict as refusal:
            form.add_error("name", str(refusal))
        else:
            response = redirect("studies:vote", voter.code)
            response.set_cookie(
                COOKIE_NAME,
                voter.code,
                max_age=COOKIE_LIFETIME,
                path=request.path,
                secure=settings.SESSION_COOKIE_SECURE,
                httponly=True,
                samesite="Lax",
            )
            return response
    context = {"study": study, "form": form}
    return render(request, "studies/voting/join.html", context, status=400 if form.errors else 200)


@never_cache
@require_http_methods(["GET", "POST"])
def vote(request: HttpRequest, voter_code: str) -> HttpResponse:
    voter = managing.find_voter(voter_code)
    study = voter.study
    if request.method == "POST":
        _cast(request, voter)
        return redirect("studies:vote", voter.code)
    context: dict[str, Any] = {"study": study, "voter": voter}
    if study.state == State.PREPARING:
        part, page = "studies/voting/_waiting.html", "studies/voting/vote.html"
        return render_live(request, part, context, page=page, version=study.state)
    if "HX-Request" in request.headers:
        return HttpResponseClientRefresh()
    return render(request, "studies/voting/vote.html", context | _ballot(voter))


def _cast(request: HttpRequest, voter: Invitation) -> None:
    form = VoteForm(voter.study, request.POST)
    if not form.is_valid():
        raise InvalidInput({name: list(faults) for name, faults in form.errors.items()})
    fields = form.cleaned_data
    try:
        voting.cast_vote(voter.study, fields.pop("task"), **fields, voter=voter)
    except Conflict as refusal:
        comment = f" Your comment was: {fields['comment']}" if fields["comment"] else ""
        messages.warning(request, f"That vote was not saved. {refusal}{comment}")


def _ballot(voter: Invitation) -> dict[str, Any]:
    task = voting.next_task(voter) if voter.study.state == State.OPEN else None
    done = voter.tasks.exclude(winner__in=["", Winner.SKIP]).count()
    if task is None:
        return {"done": done}
    pair = voting.blind_pair(task)
    return {
        "done": done,
        "total": done + voting.pairs_left(voter),
        "pair": pair,
        "turns": list(zip(pair.turns, pair.a, pair.b, strict=False)),
        "reasons": list(zip(REASON_KEYS, voter.study.reasons, strict=False)),
        "ballot": Winner.choices,
        "most_characters": voting.MAX_COMMENT_CHARACTERS,
    }
