from typing import Any

from django.contrib import admin
from django.db.models import Model
from django.http import HttpRequest

from arena.core.encryption import SecretField
from arena.core.models import AuditEntry, Policy

admin.site.site_header = admin.site.site_title = "Ringside records"


class ReadOnlyAdmin(admin.ModelAdmin):
    """Operators may look. Changes go through the apps' functions, so no rule is bypassed."""

    # Counting millions of rows for every list is slow.
    show_full_result_count = False

    def has_module_permission(self, request: HttpRequest) -> bool:
        return request.user.is_staff

    def has_view_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return request.user.is_staff

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def get_fields(self, request: HttpRequest, obj: Model | None = None) -> list[Any]:
        return [field.name for field in self.opts.fields if not isinstance(field, SecretField)]


@admin.register(AuditEntry)
class AuditEntryAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "actor", "action", "target", "detail"]
    search_fields = ["actor", "action", "target"]


admin.site.register(Policy, ReadOnlyAdmin)
