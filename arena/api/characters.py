from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from arena.api.common.access import caller
from arena.api.common.parsing import StrictSerializer, validated
from arena.battles.characters import editing
from arena.battles.characters.cards import DEFAULT_CATEGORY, MAX_BODY_BYTES, import_card
from arena.battles.models import Character


def _optional(name: str, help_text: str) -> serializers.CharField:
    return serializers.CharField(
        required=False, allow_blank=True, max_length=editing.MAX_LENGTHS[name], help_text=help_text
    )


class CharacterSerializer(StrictSerializer):
    slug = serializers.SlugField(
        required=False,
        max_length=editing.MAX_LENGTHS["slug"],
        help_text="The `character` of a battle. By default it is made from the name.",
    )
    name = serializers.CharField(max_length=editing.MAX_LENGTHS["name"])
    description = _optional("description", "Shown to voters.")
    memory = _optional("memory", "What the models are told. May hold {{char}} and {{user}}.")
    example_dialogue = _optional("example_dialogue", "The formatter's `prompt`.")
    first_message = _optional("first_message", "How it greets the voter.")
    category = _optional("category", "Each category has its own leaderboard.")
    credit = _optional("credit", "Who wrote it.")
    enabled = serializers.BooleanField(required=False)
    created_at = serializers.DateTimeField(read_only=True)


class CardUploadSerializer(StrictSerializer):
    file = serializers.FileField(help_text="A Character Card V1, V2 or V3, as PNG or JSON.")
    category = _optional("category", f"By default `{DEFAULT_CATEGORY}`.")


class ImportedCharacterSerializer(CharacterSerializer):
    unused = serializers.ListField(
        child=serializers.CharField(), help_text="The parts of the card that battles do not use."
    )


class CharactersView(generics.ListAPIView):
    """Every character, disabled ones included, by name."""

    queryset = Character.objects.all()
    serializer_class = CharacterSerializer

    @extend_schema(responses={201: CharacterSerializer})
    def post(self, request: Request) -> Response:
        """Add a character."""
        fields = validated(CharacterSerializer, request.data)
        character = editing.create_character(fields, actor=caller(request))
        return Response(CharacterSerializer(character).data, status=201)


class CardImportView(APIView):
    parser_classes = [MultiPartParser]
    max_body_bytes = MAX_BODY_BYTES

    @extend_schema(request=CardUploadSerializer, responses={201: ImportedCharacterSerializer})
    def post(self, request: Request) -> Response:
        """Add a character from a card file. The same card again is 409."""
        upload = validated(CardUploadSerializer, request.data)
        character, unused = import_card(**upload, actor=caller(request))
        return Response({**CharacterSerializer(character).data, "unused": unused}, status=201)


class CharacterView(APIView):
    serializer_class = CharacterSerializer

    def get(self, request: Request, slug: str) -> Response:
        """One character."""
        return Response(CharacterSerializer(editing.character_called(slug)).data)

    def patch(self, request: Request, slug: str) -> Response:
        """Change a character. `enabled: false` takes it out of the gallery."""
        changes = validated(CharacterSerializer, request.data, partial=True)
        character = editing.update_character(slug, changes, actor=caller(request))
        return Response(CharacterSerializer(character).data)

    def delete(self, request: Request, slug: str) -> Response:
        """Delete a character. Its votes stay."""
        editing.delete_character(slug, actor=caller(request))
        return Response(status=204)


urlpatterns = [
    path("characters/", CharactersView.as_view(), name="characters"),
    path("characters/import/", CardImportView.as_view(), name="import_character"),
    path("characters/<slug:slug>/", CharacterView.as_view(), name="character"),
]
