from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from arena.battles.privacy.erasure import erase_conversation, erase_own_conversations
from arena.battles.privacy.past_battles import past_battle, past_conversations
from arena.battles.voters import COOKIE_NAME, COOKIE_SECONDS, Visitor

BATTLES_PER_PAGE = 20


@require_safe
@never_cache
def history(request: HttpRequest) -> HttpResponse:
    conversations = past_conversations(_visitor(request))
    page = Paginator(conversations, BATTLES_PER_PAGE).get_page(request.GET.get("page"))
    context = {
        "page": page,
        "battles": [past_battle(conversation) for conversation in page],
        "has_text": conversations.filter(erased_at=None).exists(),
    }
    return render(request, "privacy/history.html", context)


@require_safe
def notice(request: HttpRequest) -> HttpResponse:
    context = {
        "retention_days": settings.RINGSIDE_RETENTION_DAYS,
        "cookie_name": COOKIE_NAME,
        "cookie_days": COOKIE_SECONDS // (24 * 3600),
    }
    return render(request, "privacy/notice.html", context)


@require_POST
def delete_one(request: HttpRequest, conversation_id: UUID) -> HttpResponse:
    erase_conversation(conversation_id, _visitor(request))
    messages.success(request, "The conversation's text is deleted.")
    return redirect("battles:history")


@require_POST
def delete_all(request: HttpRequest) -> HttpResponse:
    erase_own_conversations(_visitor(request))
    messages.success(request, "The text of all your conversations is deleted.")
    return redirect("battles:history")


def _visitor(request: HttpRequest) -> Visitor:
    return Visitor.of(request.COOKIES, request.user)
