from django.contrib import admin

from arena.core.admin import ReadOnlyAdmin
from arena.leaderboard.models import DryRun, RatingPoint, Snapshot


@admin.register(Snapshot)
class SnapshotAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "category", "style_control", "num_battles", "seconds"]


@admin.register(RatingPoint)
class RatingPointAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "submission", "elo_rating", "num_battles"]
    list_select_related = ["submission"]
    search_fields = ["submission__submission_id"]


@admin.register(DryRun)
class DryRunAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "submission", "reason"]
    list_select_related = ["submission"]
