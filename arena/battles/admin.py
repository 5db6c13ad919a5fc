from django.contrib import admin

from arena.battles.models import Battle, Character, Conversation, Report, Vote, Voter
from arena.core.admin import ReadOnlyAdmin


@admin.register(Character)
class CharacterAdmin(ReadOnlyAdmin):
    list_display = ["name", "slug", "category", "enabled"]
    search_fields = ["name", "slug"]


@admin.register(Voter)
class VoterAdmin(ReadOnlyAdmin):
    list_display = ["id", "kind", "created_at", "flagged_at", "banned_at", "cleared_at"]
    list_filter = ["kind"]


@admin.register(Conversation)
class ConversationAdmin(ReadOnlyAdmin):
    list_display = ["id", "voter", "mode", "category", "created_at", "erased_at"]
    ordering = ["-created_at"]


@admin.register(Battle)
class BattleAdmin(ReadOnlyAdmin):
    list_display = ["id", "submission_a", "submission_b", "probability", "created_at"]
    ordering = ["-id"]


@admin.register(Vote)
class VoteAdmin(ReadOnlyAdmin):
    list_display = [
        "id",
        "submission_a",
        "submission_b",
        "outcome",
        "excluded_reason",
        "created_at",
    ]


@admin.register(Report)
class ReportAdmin(ReadOnlyAdmin):
    list_display = ["id", "submission", "reason", "created_at", "resolved_at"]
