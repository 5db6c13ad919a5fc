"""Battles for a chat product that embeds the arena."""

import json
from collections.abc import AsyncIterator
from functools import partial
from typing import Any
from uuid import UUID

from adrf.views import APIView as AsyncAPIView
from asgiref.sync import sync_to_async
from django.http import HttpResponseBase, StreamingHttpResponse
from django.urls import path
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from arena.api.battles import serializers as schema
from arena.api.common.access import IsProduct, caller
from arena.api.common.parsing import validated
from arena.battles.conversations import end_conversation, find_conversation, open_conversation
from arena.battles.matchmaking import require_two_models
from arena.battles.transcripts import Transcript, transcript_of
from arena.battles.turns.results import TurnResult
from arena.battles.turns.running import StreamedTurn, wait_for_replies
from arena.battles.turns.starting import StartedTurn, start_turn
from arena.battles.voters import KeyedProduct, Product
from arena.battles.voting.feedback import comment_on_vote, report_reply
from arena.battles.voting.votes import cast_vote
from arena.core.errors import Refusal
from arena.gateway.keys import caller_of
from arena.gateway.models import Key
from arena.gateway.serving.battles import Report, metered_turn

EVENT_STREAM = "text/event-stream"


class EventStreamAccepted(JSONRenderer):
    """Lets a client ask for events. A refusal comes before any stream, and stays JSON."""

    media_type = EVENT_STREAM
    format = "events"

    def render(self, data: Any, media_type: Any = None, context: Any = None) -> bytes:
        context["response"]["Content-Type"] = JSONRenderer.media_type
        return super().render(data)


class ProductView(APIView):
    takes_keys = True
    permission_classes = [IsProduct]


class BattlesView(ProductView):
    @extend_schema(
        request=schema.NewBattleSerializer,
        responses={
            201: schema.BattleSerializer,
            503: OpenApiResponse(schema.BattleFaultSerializer, "Fewer than two models are ready."),
        },
    )
    def post(self, request: Request) -> Response:
        """Start a battle for one of your users."""
        body = validated(schema.NewBattleSerializer, request.data)
        require_two_models()
        conversation = open_conversation(
            _product(request, body["voter"]),
            mode=body["mode"],
            character_slug=body.get("character") or "",
            messages=body.get("messages", ()),
            tags=body.get("tags", ()),
        )
        transcript = Transcript(conversation.mode, conversation.character, conversation)
        return Response(schema.BattleSerializer(transcript).data, status=201)


class BattleView(ProductView):
    @extend_schema(responses=schema.BattleSerializer)
    def get(self, request: Request, battle_id: UUID) -> Response:
        """The battle so far, as its voter may see it."""
        return _battle(battle_id, _product(request))


class MessagesView(AsyncAPIView, ProductView):
    renderer_classes = [JSONRenderer, EventStreamAccepted]

    @extend_schema(
        request=schema.MessageSerializer,
        responses={
            (200, "application/json"): schema.RepliesSerializer,
            (200, EVENT_STREAM): str,
            (502, "application/json"): schema.BattleFaultSerializer,
            (503, "application/json"): schema.BattleFaultSerializer,
            (504, "application/json"): schema.BattleFaultSerializer,
        },
    )
    async def post(self, request: Request, battle_id: UUID) -> HttpResponseBase:
        """Send a message to both models. If one fails, the turn is void and can be sent again.

        With `stream`, or `Accept: text/event-stream`, the answer is `delta` events that end in
        one `done` or `error` event.
        """
        body = validated(schema.MessageSerializer, request.data)
        start = partial(sync_to_async(start_turn), battle_id, _product(request), body["text"])
        key = request.auth
        started, report = await metered_turn(key if isinstance(key, Key) else None, start)
        if not body["stream"] and request.accepted_renderer.media_type != EVENT_STREAM:
            result = await wait_for_replies(started)
            await report(result)
            return Response(_replies(started, result))
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        return StreamingHttpResponse(
            _events(started, report), content_type=EVENT_STREAM, headers=headers
        )


class VoteView(ProductView):
    @extend_schema(request=schema.NewVoteSerializer, responses=schema.BallotSerializer)
    def post(self, request: Request, battle_id: UUID) -> Response:
        """Vote, and learn the models. The same vote again changes nothing."""
        body = validated(schema.NewVoteSerializer, request.data)
        product = _product(request)
        ballot = cast_vote(battle_id, product, body["winner"], turn_id=body.get("turn"))
        if body.get("comment"):
            comment_on_vote(battle_id, product, body["comment"], vote_id=ballot.vote.pk)
        return Response(schema.ballot_fields(ballot))


class RevealView(ProductView):
    @extend_schema(request=None, responses=schema.BattleSerializer)
    def post(self, request: Request, battle_id: UUID) -> Response:
        """End a pick-and-continue conversation, and learn the models behind each pick."""
        product = _product(request)
        end_conversation(battle_id, product)
        return _battle(battle_id, product)


class ReportsView(ProductView):
    @extend_schema(request=schema.ReplyReportSerializer, responses={204: None})
    def post(self, request: Request, battle_id: UUID) -> Response:
        """Report a reply to the operators."""
        body = validated(schema.ReplyReportSerializer, request.data)
        report_reply(
            battle_id,
            _product(request),
            turn_id=body["turn"],
            side=body["side"],
            reason=body["reason"],
        )
        return Response(status=204)


def _product(request: Request, user_id: str = "") -> Product | KeyedProduct:
    if isinstance(request.auth, Key):
        return caller_of(request.auth, user_id)
    return Product(caller(request), user_id)


def _battle(battle_id: UUID, product: Product | KeyedProduct) -> Response:
    transcript = transcript_of(find_conversation(battle_id, product))
    return Response(schema.BattleSerializer(transcript).data)


def _replies(started: StartedTurn, result: TurnResult) -> dict[str, Any]:
    result.require_complete()
    a, b = ({"text": r.text, "finish_reason": r.finish_reason} for r in (result.a, result.b))
    return {"turn": started.turn.pk, "a": a, "b": b, "dropped_history": result.dropped_history}


async def _events(started: StartedTurn, report: Report) -> AsyncIterator[str]:
    turn = StreamedTurn(started)
    async for a, b in turn.follow():
        yield _event("delta", {"a": a, "b": b})
    await report(turn.result)
    try:
        yield _event("done", _replies(started, turn.result))
    except Refusal as refusal:
        yield _event("error", {"status": refusal.status, "detail": str(refusal)})


def _event(name: str, data: dict[str, Any]) -> str:
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"


urlpatterns = [
    path("battles/", BattlesView.as_view(), name="battles"),
    path("battles/<uuid:battle_id>/", BattleView.as_view(), name="battle"),
    path("battles/<uuid:battle_id>/messages/", MessagesView.as_view(), name="battle_messages"),
    path("battles/<uuid:battle_id>/vote/", VoteView.as_view(), name="battle_vote"),
    path("battles/<uuid:battle_id>/reveal/", RevealView.as_view(), name="battle_reveal"),
    path("battles/<uuid:battle_id>/reports/", ReportsView.as_view(), name="battle_reports"),
]
