"""Making accounts, and changing what they may do."""

from django.contrib.auth.tokens import default_token_generator
from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.core.audit import record_action
from arena.core.database import write_transaction
from arena.core.errors import Conflict, InvalidInput, NotFound

# Only ASCII, so that no name can pass for another.
check_username = RegexValidator(
    r"\A[A-Za-z0-9][A-Za-z0-9@.+_-]{0,149}\Z",
    "Enter a valid username: up to 150 of a-z, A-Z, 0-9 and @.+-_, led by a letter or a digit.",
)


def find_account(username: str) -> User:
    user = username.isprintable() and User.objects.filter(username__iexact=username).first()
    if not user:
        raise NotFound("There is no such account.")
    return user


@write_transaction()
def ensure_account(username: str, *, operator: bool = False, promote: bool = False) -> User:
    """For the command line. It never demotes an account.

    `operator` makes a new account an operator. One that exists may be a stranger's, so that takes
    `promote`.
    """
    try:
        check_username(username)
    except ValidationError as error:
        raise InvalidInput({"name": error.messages}) from None
    user = User.objects.filter(username__iexact=username).first()
    if user is None:
        user = User.objects.create_user(username)
        record_action(None, "create account", target=username)
    elif operator and not (promote or user.is_staff):
        raise Conflict(
            f"The account {user} has existed since {user.date_joined:%Y-%m-%d}, and is not an "
            "operator. Choose another name, or add --promote if you know whose it is."
        )
    _require_active(user)
    return update_account(user, is_operator=True, actor=None) if operator or promote else user


@write_transaction()
def update_account(
    user: User,
    *,
    actor: User | None,
    is_operator: bool | None = None,
    is_active: bool | None = None,
) -> User:
    """An account that is switched off cannot sign in or use its tokens. Its submissions run on."""
    require_operator(actor)
    if False in (is_operator, is_active):
        require_another_operator(user)
        user.invitations.all().delete()
    row = User.objects.filter(pk=user.pk)
    if is_operator is not None and row.exclude(is_staff=is_operator).update(is_staff=is_operator):
        record_action(actor, "make operator" if is_operator else "demote operator", target=user)
    if is_active is not None and row.exclude(is_active=is_active).update(is_active=is_active):
        record_action(actor, f"switch {'on' if is_active else 'off'} account", target=user)
    return row.get()


def require_another_operator(user: User) -> None:
    """Locks the operators' rows, so that two who remove each other cannot both succeed."""
    operators = User.objects.filter(is_staff=True, is_active=True).order_by("pk")
    if list(operators.select_for_update(no_key=True)) == [user]:
        raise Conflict(f"{user} is the only operator. Make someone else an operator first.")


@write_transaction()
def issue_password_link(user: User, *, actor: User | None) -> str:
    """The path of a page that sets the password. It lapses in a day, or at the next sign-in."""
    require_operator(actor)
    _require_active(user)
    record_action(actor, "issue password link", target=user)
    account = urlsafe_base64_encode(str(user.pk).encode())
    return reverse("password_link", args=[account, default_token_generator.make_token(user)])


def _require_active(user: User) -> None:
    if not user.is_active:
        raise Conflict(f"The account {user} is switched off.")
