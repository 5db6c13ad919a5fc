from django.contrib import admin

from arena.core.admin import ReadOnlyAdmin
from arena.evaluations.models import Judge, OutputSet, PromptSet, Run, Setup


@admin.register(Run)
class RunAdmin(ReadOnlyAdmin):
    list_display = ["id", "kind", "submission", "state", "completed", "total", "created_at"]
    list_filter = ["kind", "state"]
    list_select_related = ["submission"]


admin.site.register([Judge, OutputSet, PromptSet, Setup], ReadOnlyAdmin)
