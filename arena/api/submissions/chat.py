from adrf.views import APIView as AsyncAPIView
from asgiref.sync import sync_to_async
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from arena.api.common.access import IsDeveloper, caller
from arena.api.common.parsing import StrictSerializer, validated
from arena.api.submissions.views import managed_submission
from arena.submissions.chat import chat_with
from inference.prompts.personas import from_persona_chat

MAX_TEXT_LENGTH = 100_000
MAX_MESSAGES = 1000


def _text(*, required: bool) -> serializers.CharField:
    return serializers.CharField(
        required=required, allow_blank=True, trim_whitespace=False, max_length=MAX_TEXT_LENGTH
    )


class ChatMessageSerializer(StrictSerializer):
    sender = serializers.CharField(max_length=100, help_text="Anyone but `bot_name` is the user.")
    message = _text(required=True)


class ChatSerializer(StrictSerializer):
    memory = _text(required=False)
    prompt = _text(required=False)
    bot_name = serializers.CharField(required=False, max_length=100)
    user_name = serializers.CharField(required=False, max_length=100)
    chat_history = serializers.ListField(
        child=ChatMessageSerializer(), required=False, max_length=MAX_MESSAGES
    )


class ChatReplySerializer(serializers.Serializer):
    model_input = serializers.CharField()
    model_output = serializers.CharField(source="text")
    finish_reason = serializers.CharField(help_text="stop, length or tool_calls.")
    dropped_history = serializers.BooleanField(help_text="The model got only the chat's end.")
    cut_message = serializers.BooleanField(help_text="Even the newest message lost its beginning.")


class ChatView(AsyncAPIView):
    permission_classes = [IsDeveloper]

    @extend_schema(
        request=ChatSerializer,
        responses={
            200: ChatReplySerializer,
            502: OpenApiResponse(description="The model failed."),
            504: OpenApiResponse(description="The model did not finish in time."),
        },
    )
    async def post(self, request: Request, submission_id: str) -> Response:
        """One reply from a running submission, with the prompt that it was given."""
        submission = await sync_to_async(managed_submission)(request, submission_id)
        chat = from_persona_chat(validated(ChatSerializer, request.data))
        reply = await chat_with(submission, chat, actor=caller(request))
        return Response(ChatReplySerializer(reply).data)
