from collections.abc import Mapping
from dataclasses import dataclass

from django import template
from django.urls import reverse

register = template.Library()

_EVERYONE = {
    "battles:battle": "Battle",
    "battles:gallery": "Characters",
    "leaderboard:index": "Leaderboard",
    "developers:submit": "Submit",
}
_DEVELOPERS = {**_EVERYONE, "studies:index": "Studies"}
_OPERATORS = {**_DEVELOPERS, "operations:dashboard": "Operate"}
_OPERATE = {
    "operations:dashboard": "Dashboard",
    "operations:submissions": "Submissions",
    "developers:providers": "Providers",
    "gateway:index": "Gateway",
    "operations:policy": "Policy",
    "battles:reports": "Reports",
    "operations:disputes": "Disputes",
    "battles:voters": "Voters",
    "battles:votes": "Votes",
    "battles:characters": "Characters",
    "evaluations:manage": "Evaluations",
    "training:index": "Training",
    "leaderboard:imports": "Import",
    "accounts": "Accounts",
    "operations:audit": "Audit log",
}


@dataclass(frozen=True)
class Link:
    label: str
    url: str
    is_current: bool


@register.simple_tag(takes_context=True)
def main_links(context: template.Context) -> list[Link]:
    user = context.get("user")
    if getattr(user, "is_operator", False):
        return _links(context, _OPERATORS)
    return _links(context, _DEVELOPERS if getattr(user, "is_authenticated", False) else _EVERYONE)


@register.simple_tag(takes_context=True)
def operator_links(context: template.Context) -> list[Link]:
    return _links(context, _OPERATE)


def _links(context: template.Context, pages: Mapping[str, str]) -> list[Link]:
    # The page for a server error is rendered with no request.
    path = getattr(context.get("request"), "path", "")
    urls = {reverse(name): label for name, label in pages.items()}
    above = [url for url in urls if path == url or (url != "/" and path.startswith(url))]
    current = max(above, key=len, default=None)
    return [Link(label, url, url == current) for url, label in urls.items()]
