"""Keys, the champion, and what a product's users say about completions."""

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from arena.api.battles.serializers import BallotSerializer, ballot_fields
from arena.api.common.access import HasKey, IsAnyone, IsDeveloper, IsOperator, caller, key_of
from arena.api.common.parsing import StrictSerializer, validated
from arena.api.submissions.schema import request_of
from arena.battles.models import Outcome
from arena.battles.voting.feedback import MAX_FEEDBACK_LENGTH
from arena.gateway.champions import current_reign, own_champion, pin_champion
from arena.gateway.feedback import comments_on, give_feedback, thumbs_of, vote_on_duel
from arena.gateway.keys import (
    KeyLimits,
    NewKey,
    change_key,
    create_key,
    find_key,
    revoke_key,
    set_approval,
)
from arena.gateway.models import Key, Reign, StoredCompletion
from arena.gateway.privacy import erase_user, set_training
from arena.gateway.succession import fill_empty_seat
from arena.submissions.lookup import find_submission, require_manager


class KeySerializer(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField(source="product.name")
    prefix = serializers.CharField()
    models = serializers.ListField(
        source="submission_ids", child=serializers.CharField(), allow_null=True
    )
    rate = serializers.CharField(allow_blank=True)
    budget_usd = serializers.FloatField(allow_null=True)
    spent_usd = serializers.FloatField()
    allows_training = serializers.BooleanField(source="product.allows_training")
    created_at = serializers.DateTimeField()
    revoked_at = serializers.DateTimeField(allow_null=True)


class CreatedKeySerializer(KeySerializer):
    key = serializers.CharField(help_text="Shown this once.")


class ChampionSerializer(serializers.Serializer):
    submission_id = serializers.CharField(source="submission.submission_id", allow_null=True)
    since = serializers.DateTimeField(allow_null=True)
    reason = serializers.CharField()
    pinned = serializers.BooleanField(source="is_pinned")


class ReignSerializer(ChampionSerializer):
    tag = serializers.CharField(allow_blank=True)
    until = serializers.DateTimeField(allow_null=True)
    evidence = serializers.DictField()


class PinSerializer(StrictSerializer):
    pinned = serializers.CharField(allow_null=True, help_text="A submission's id; null unpins.")


class DuelVoteSerializer(StrictSerializer):
    winner = serializers.ChoiceField(Outcome.choices, help_text="a is choices[0].")
    comment = serializers.CharField(default="", allow_blank=True, max_length=MAX_FEEDBACK_LENGTH)


class ThumbSerializer(StrictSerializer):
    rating = serializers.ChoiceField([1, -1])
    comment = serializers.CharField(default="", allow_blank=True, max_length=MAX_FEEDBACK_LENGTH)


class ThumbsSerializer(serializers.Serializer):
    up = serializers.IntegerField()
    down = serializers.IntegerField()
    approval_rate = serializers.FloatField(allow_null=True)
    comments = ThumbSerializer(many=True, help_text="The latest hundred.")


class ErasureSerializer(StrictSerializer):
    user = serializers.CharField(max_length=200, trim_whitespace=False)


class StoredCompletionSerializer(serializers.Serializer):
    id = serializers.CharField(source="completion_id")
    product = serializers.CharField(source="key.product.name")
    submission_id = serializers.CharField(source="submission.submission_id")
    created_at = serializers.DateTimeField()
    messages = serializers.ListField(child=serializers.DictField())
    reply = serializers.DictField()
    metadata = serializers.DictField()


class KeyListView(ListAPIView):
    """Products' keys, the oldest first."""

    serializer_class = KeySerializer
    queryset = Key.objects.select_related("product")

    @extend_schema(request=request_of(NewKey), responses={201: CreatedKeySerializer})
    def post(self, request: Request) -> Response:
        """Make a key for a product. Keys of one name share their users."""
        key, secret = create_key(request.data, actor=caller(request))
        return Response({**KeySerializer(key).data, "key": secret}, status=201)


class KeyView(APIView):
    @extend_schema(responses=KeySerializer)
    def get(self, request: Request, pk: int) -> Response:
        """One key, with what it has spent."""
        return Response(KeySerializer(find_key(pk)).data)

    @extend_schema(request=request_of(KeyLimits), responses=KeySerializer)
    def patch(self, request: Request, pk: int) -> Response:
        """Change its models, rate or budget. Null lifts a limit."""
        key = change_key(find_key(pk), request.data, actor=caller(request))
        return Response(KeySerializer(key).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Revoke it. Its figures stay."""
        revoke_key(find_key(pk), actor=caller(request))
        return Response(status=204)


@extend_schema(request=None, responses={204: None})
class KeyTrainingView(APIView):
    def post(self, request: Request, pk: int) -> Response:
        """Let the voted duels of this key's product train models, the earlier ones too."""
        set_training(find_key(pk).product, allowed=True, actor=caller(request))
        return Response(status=204)

    def delete(self, request: Request, pk: int) -> Response:
        """Withdraw that."""
        set_training(find_key(pk).product, allowed=False, actor=caller(request))
        return Response(status=204)


class ChampionView(APIView):
    takes_keys = True

    def get_permissions(self) -> list[BasePermission]:
        if self.request.method == "PATCH":
            return [IsOperator()]
        return [HasKey() if isinstance(self.request.auth, Key) else IsAnyone()]

    @extend_schema(responses=ChampionSerializer)
    def get(self, request: Request) -> Response:
        """The model that answers as `champion`."""
        fill_empty_seat()
        own = own_champion(request.auth) if isinstance(request.auth, Key) else None
        if reign := own or current_reign():
            return Response(ChampionSerializer(reign).data)
        reason = "No model that products may use is running."
        return Response({"submission_id": None, "since": None, "reason": reason, "pinned": False})

    @extend_schema(request=PinSerializer, responses=ChampionSerializer)
    def patch(self, request: Request) -> Response:
        """Pin a champion, or unpin it."""
        name = validated(PinSerializer, request.data)["pinned"]
        pin_champion(find_submission(name) if name else None, actor=caller(request))
        return self.get(request)


class ReignListView(ListAPIView):
    """Every change of champion with its evidence, newest first."""

    serializer_class = ReignSerializer
    queryset = Reign.objects.filter(key=None).select_related("submission")


class StoredListView(ListAPIView):
    """The completions that were sent with `store: true`, newest first."""

    serializer_class = StoredCompletionSerializer
    queryset = StoredCompletion.objects.select_related("key__product", "submission").order_by("-pk")


class KeyHoldersView(APIView):
    takes_keys = True
    permission_classes = [HasKey]


class DuelVoteView(KeyHoldersView):
    @extend_schema(request=DuelVoteSerializer, responses=BallotSerializer)
    def post(self, request: Request, completion_id: str) -> Response:
        """Vote on a duel, and learn its models. The same vote again changes nothing."""
        body = validated(DuelVoteSerializer, request.data)
        return Response(ballot_fields(vote_on_duel(completion_id, key_of(request), **body)))


class FeedbackView(KeyHoldersView):
    @extend_schema(request=ThumbSerializer, responses=ThumbSerializer)
    def post(self, request: Request, completion_id: str) -> Response:
        """A thumb on a single reply. It replaces an earlier one, and never enters the Elo."""
        body = validated(ThumbSerializer, request.data)
        is_up = body["rating"] == 1
        given = give_feedback(completion_id, key_of(request), is_up=is_up, comment=body["comment"])
        return Response(ThumbSerializer(given).data)


class ErasureView(KeyHoldersView):
    @extend_schema(request=ErasureSerializer, responses={204: None})
    def post(self, request: Request) -> Response:
        """Delete all the text of one of your users. Their votes stay."""
        erase_user(key_of(request), validated(ErasureSerializer, request.data)["user"])
        return Response(status=204)


@extend_schema(request=None, responses={204: None})
class ApprovalView(APIView):
    def post(self, request: Request, submission_id: str) -> Response:
        """Let a developer's model read products' traffic."""
        set_approval(find_submission(submission_id), approved=True, actor=caller(request))
        return Response(status=204)

    def delete(self, request: Request, submission_id: str) -> Response:
        """Withdraw that."""
        set_approval(find_submission(submission_id), approved=False, actor=caller(request))
        return Response(status=204)


class ThumbsView(APIView):
    permission_classes = [IsDeveloper]

    @extend_schema(responses=ThumbsSerializer)
    def get(self, request: Request, submission_id: str) -> Response:
        """What products' users said about its single replies. For its owner and operators."""
        submission = find_submission(submission_id)
        require_manager(caller(request), submission)
        thumbs, comments = thumbs_of(submission), comments_on(submission)[:100]
        rest = {"approval_rate": thumbs.approval_rate, "comments": comments}
        return Response(ThumbsSerializer(thumbs._asdict() | rest).data)


urlpatterns = [
    path("keys/", KeyListView.as_view(), name="keys"),
    path("keys/<int:pk>/", KeyView.as_view(), name="key"),
    path("keys/<int:pk>/training/", KeyTrainingView.as_view(), name="key_training"),
    path("champion/", ChampionView.as_view(), name="champion"),
    path("champion/log/", ReignListView.as_view(), name="champion_log"),
    path("completions/", StoredListView.as_view(), name="completions"),
    path("completions/erase/", ErasureView.as_view(), name="completions_erase"),
    path("completions/<str:completion_id>/vote/", DuelVoteView.as_view(), name="duel_vote"),
    path("completions/<str:completion_id>/feedback/", FeedbackView.as_view(), name="feedback"),
    path("submissions/<str:submission_id>/approval/", ApprovalView.as_view(), name="approval"),
    path("submissions/<str:submission_id>/feedback/", ThumbsView.as_view(), name="thumbs"),
]
