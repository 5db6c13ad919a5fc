from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from arena.api.common.access import caller
from arena.api.common.filters import SliceQuery
from arena.api.common.parsing import StrictSerializer, validated
from arena.training.lookup import all_trainings, find_training
from arena.training.models import Kind, State, Training
from arena.training.outcomes import BEST_OF, deploy_anyway, submit_best_of
from arena.training.starting import start_training
from arena.training.states import cancel_training


class TrainingFiltersSerializer(SliceQuery):
    model = serializers.CharField(
        required=False, allow_blank=True, help_text="Only the battles of this submission."
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        """They are stored as they were sent, and `start_training` checks them."""
        return attrs


class TrainingOptionsSerializer(StrictSerializer):
    epochs = serializers.IntegerField(required=False, allow_null=True)
    learning_rate = serializers.FloatField(required=False, allow_null=True)
    max_tokens = serializers.IntegerField(
        required=False, allow_null=True, help_text="How much is read of each chat."
    )
    seed = serializers.IntegerField(required=False, allow_null=True)


class NewTrainingSerializer(StrictSerializer):
    kind = serializers.RegexField(
        f"^({'|'.join(Kind.values)})$", error_messages={"invalid": "It must be reward or dpo."}
    )
    base_model = serializers.CharField(
        max_length=200, help_text="A submission's id; for `reward`, also a hub repo or a folder."
    )
    filters = TrainingFiltersSerializer(required=False, allow_null=True)
    options = TrainingOptionsSerializer(
        required=False, allow_null=True, help_text="By default they suit the base and the votes."
    )


class TrainingSerializer(serializers.ModelSerializer):
    kind = serializers.CharField(help_text=f"One of {', '.join(Kind.values)}.")
    state = serializers.CharField(help_text=f"One of {', '.join(State.values)}.")
    filters = TrainingFiltersSerializer()
    options = serializers.DictField(child=serializers.JSONField())
    losses = serializers.ListField(
        child=serializers.ListField(child=serializers.JSONField()),
        help_text="Pairs of a step and its loss.",
    )
    submission_id = serializers.CharField(source="submission", allow_null=True)
    reason = serializers.SerializerMethodField(help_text="Why it ended without a submission.")

    class Meta:
        model = Training
        fields = [
            *("id", "kind", "base_model", "filters", "options", "state", "progress", "detail"),
            *("losses", "num_pairs", "num_held_out", "voters_held_out", "accuracy"),
            *("accuracy_error", "length_baseline", "beats_baseline", "submission_id", "reason"),
            *("created_at", "finished_at"),
        ]

    def get_reason(self, training: Training) -> str | None:
        return training.reason or None


class BestOfSerializer(StrictSerializer):
    submission_id = serializers.CharField(max_length=200)
    best_of = serializers.IntegerField(min_value=2, max_value=16, default=BEST_OF)


class TrainingsView(generics.ListAPIView):
    """Trainings, newest first."""

    queryset = all_trainings()
    serializer_class = TrainingSerializer

    @extend_schema(request=NewTrainingSerializer, responses={201: TrainingSerializer})
    def post(self, request: Request) -> Response:
        """Train a model on the votes. Poll it until it is `done`, `failed` or `cancelled`."""
        fields = validated(NewTrainingSerializer, request.data)
        training = start_training(**fields, actor=caller(request))
        return Response(TrainingSerializer(training).data, 201)


class TrainingView(generics.RetrieveAPIView):
    """One training, with its progress or its result."""

    queryset = all_trainings()
    serializer_class = TrainingSerializer


class CancelTrainingView(APIView):
    @extend_schema(request=None, responses=TrainingSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """End a training, and delete its files."""
        training = cancel_training(find_training(pk), actor=caller(request))
        return Response(TrainingSerializer(training).data)


class DeployTrainingView(APIView):
    @extend_schema(request=None, responses=TrainingSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Submit the trained model, although it did not beat the baseline."""
        training = deploy_anyway(find_training(pk), actor=caller(request))
        return Response(TrainingSerializer(training).data)


class BestOfView(APIView):
    @extend_schema(request=BestOfSerializer, responses={201: BestOfSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Submit a running model again, with best-of-N on this reward model. Gives the new id."""
        training, fields = find_training(pk), validated(BestOfSerializer, request.data)
        twin = submit_best_of(training, **fields, actor=caller(request))
        return Response({**fields, "submission_id": twin.submission_id}, 201)


urlpatterns = [
    path("trainings/", TrainingsView.as_view(), name="trainings"),
    path("trainings/<int:pk>/", TrainingView.as_view(), name="training"),
    path("trainings/<int:pk>/cancel/", CancelTrainingView.as_view(), name="cancel_training"),
    path("trainings/<int:pk>/deploy/", DeployTrainingView.as_view(), name="deploy_training"),
    path("trainings/<int:pk>/best-of/", BestOfView.as_view(), name="best_of_training"),
]
