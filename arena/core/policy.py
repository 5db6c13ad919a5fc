from collections.abc import Mapping
from typing import Any

from django.contrib.auth.base_user import AbstractBaseUser
from django.core.exceptions import ValidationError

from arena.core.audit import record_change
from arena.core.database import write_transaction
from arena.core.errors import InvalidInput
from arena.core.models import Policy

POLICY_FIELDS = [field.name for field in Policy._meta.fields if not field.primary_key]


def current_policy() -> Policy:
    return Policy.objects.first() or Policy(id=1)


@write_transaction()
def update_policy(changes: Mapping[str, Any], *, actor: AbstractBaseUser | None) -> Policy:
    if unknown := changes.keys() - POLICY_FIELDS:
        raise InvalidInput(dict.fromkeys(sorted(unknown), "Unknown field."))
    policy, _ = Policy.objects.select_for_update().get_or_create(id=1)
    before = {name: getattr(policy, name) for name in changes}
    for name, value in changes.items():
        setattr(policy, name, value)
    try:
        policy.clean_fields()
    except ValidationError as error:
        raise InvalidInput(error.message_dict) from None
    policy.save()
    after = {name: getattr(policy, name) for name in changes}
    record_change(actor, "change policy", before=before, after=after)
    return policy
