from django.utils import timezone

from arena.accounts.access import require_operator
from arena.accounts.models import User
from arena.battles.models import Report
from arena.core.audit import record_action
from arena.core.database import write_transaction


@write_transaction()
def resolve_report(report: Report, *, actor: User | None, reason: str = "") -> None:
    require_operator(actor)
    if Report.objects.filter(pk=report.pk, resolved_at=None).update(resolved_at=timezone.now()):
        record_action(actor, "resolve report", target=report, detail=reason)
