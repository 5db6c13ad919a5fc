"""Accounts can be looked at here. They are changed on the operators' page of accounts."""

from typing import Any

# Importing these registers their editable pages, which are then taken away.
import allauth.account.admin
import allauth.socialaccount.admin  # noqa: F401
from django.apps import apps
from django.contrib import admin
from django.contrib.auth.admin import GroupAdmin
from django.contrib.auth.models import Group
from django.db.models import Model
from django.http import HttpRequest

from arena.accounts.models import User
from arena.core.admin import ReadOnlyAdmin

for _model in filter(admin.site.is_registered, apps.get_models()):
    _page = admin.site.get_model_admin(_model)
    if isinstance(_page, GroupAdmin) or _model.__module__.startswith("allauth."):
        admin.site.unregister(_model)

admin.site.register(Group, ReadOnlyAdmin)


@admin.register(User)
class UserAdmin(ReadOnlyAdmin):
    list_display = ["username", "is_staff", "is_active", "date_joined", "last_login"]
    search_fields = ["username"]

    def get_fields(self, request: HttpRequest, obj: Model | None = None) -> list[Any]:
        return ["username", "is_staff", "is_active", "date_joined", "last_login"]
