from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from django_htmx.http import HttpResponseClientRefresh

from arena.battles.conversations import find_character, find_conversation
from arena.battles.matchmaking import has_two_models
from arena.battles.models import Conversation
from arena.battles.pages.context import battle_url, page_context
from arena.battles.pages.waiting import arrivals
from arena.battles.transcripts import Transcript, transcript_of
from arena.battles.voters import Visitor, remember_browser
from arena.core.errors import NotFound
from arena.core.web.polling import render_live

_ARRIVALS = "battles/_arrivals.html"


@require_safe
@never_cache
def new_battle(request: HttpRequest) -> HttpResponse:
    slug = request.GET.get("character", "")
    character = find_character(slug) if slug else None
    if slug and character is None:
        raise NotFound("There is no such character. Choose another from the gallery.")
    if not has_two_models():
        return render_live(
            request, _ARRIVALS, {"arrivals": arrivals()}, page="battles/waiting.html"
        )
    is_pick = request.GET.get("mode") == Conversation.Mode.PICK
    mode = Conversation.Mode.PICK if is_pick else Conversation.Mode.COMPARE
    return _battle_page(request, Transcript(mode, character))


@require_safe
@never_cache
def conversation(request: HttpRequest, conversation_id: UUID) -> HttpResponse:
    visitor = Visitor.of(request.COOKIES, request.user)
    try:
        found = find_conversation(conversation_id, visitor)
    except NotFound as refusal:
        if visitor.user:
            raise
        raise NotFound(f"{refusal} If your sign-in has lapsed, sign in again.") from None
    return _battle_page(request, transcript_of(found))


@require_safe
@never_cache
def waiting(request: HttpRequest) -> HttpResponse:
    if has_two_models():
        return HttpResponseClientRefresh()
    return render_live(request, _ARRIVALS, {"arrivals": arrivals()})


def _battle_page(request: HttpRequest, transcript: Transcript) -> HttpResponse:
    context = page_context(transcript)
    context["modes"] = [
        (mode, battle_url(mode, context["offered_character"])) for mode in Conversation.Mode
    ]
    response = render(request, "battles/battle.html", context)
    remember_browser(request, response)
    return response
