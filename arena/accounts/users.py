from django.core.exceptions import ValidationError

from arena.accounts.models import User
from arena.core.audit import record_action
from arena.core.database import write_transaction
from arena.core.errors import Conflict, InvalidInput


@write_transaction()
def ensure_account(username: str, *, operator: bool = False) -> User:
    """For the command line. It promotes an existing account if asked, and never demotes one."""
    try:
        User._meta.get_field("username").clean(username, None)
    except ValidationError as error:
        raise InvalidInput({"name": error.messages}) from None
    user = User.objects.filter(username__iexact=username).first()
    if user is None:
        user = User.objects.create_user(username)
        record_action(None, "create account", target=username)
    if not user.is_active:
        raise Conflict(f"The account {user.username} is switched off.")
    if operator and not user.is_staff:
        user.is_staff = True
        user.save(update_fields=["is_staff"])
        record_action(None, "make operator", target=user.username)
    return user
