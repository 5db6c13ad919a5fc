from django.contrib.auth.models import AbstractUser
from django.db import models
from django.db.models import Q
from django.db.models.functions import Lower
from django.utils import timezone


class User(AbstractUser):
    """Every account is a developer. Voters need none."""

    from_open_sign_up = models.BooleanField(
        default=False, help_text="Neither an invitation nor a provider let it in."
    )

    # The accounts that cost effort to multiply, whose votes are therefore trusted.
    VOUCHED = Q(from_open_sign_up=False) | Q(is_staff=True) | Q(socialaccount__isnull=False)

    class Meta:
        constraints = [models.UniqueConstraint(Lower("username"), name="one_name_in_any_case")]

    @property
    def is_operator(self) -> bool:
        return self.is_active and self.is_staff

    @property
    def is_vouched_for(self) -> bool:
        return not self.from_open_sign_up or User.objects.filter(self.VOUCHED, pk=self.pk).exists()


class ApiToken(models.Model):
    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="api_tokens")
    name = models.CharField(max_length=100)
    prefix = models.CharField(max_length=16, help_text="Enough of the token to recognise it.")
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    revoked_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.prefix}…"


class Invitation(models.Model):
    """Lets one person sign up. The row goes when it is used or withdrawn."""

    digest = models.CharField(max_length=64, unique=True)
    note = models.CharField(max_length=100, blank=True, help_text="Whom it is for.")
    created_by = models.ForeignKey(User, on_delete=models.CASCADE, related_name="invitations")
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"invitation {self.pk}"
