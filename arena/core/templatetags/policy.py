from django import template

from arena.core.policy import current_policy

register = template.Library()


@register.simple_tag(takes_context=True)
def policy_retires(context: template.Context) -> bool:
    """Whether a proven loser really leaves, under the page's `policy` or else the saved one."""
    policy = context.get("policy") or current_policy()
    return policy.auto_retire and not policy.dry_run
