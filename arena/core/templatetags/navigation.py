from dataclasses import dataclass

from django import template
from django.urls import NoReverseMatch, reverse

register = template.Library()

_EVERYONE = {
    "battles:battle": "Battle",
    "battles:gallery": "Characters",
    "leaderboard:index": "Leaderboard",
    "developers:submit": "Submit",
}
_OPERATORS = {**_EVERYONE, "operations:dashboard": "Operate"}


@dataclass(frozen=True)
class Link:
    label: str
    url: str
    is_current: bool


@register.simple_tag(takes_context=True)
def main_links(context: template.Context) -> list[Link]:
    # The page for a server error is rendered with no request.
    path = getattr(context.get("request"), "path", "")
    pages = _OPERATORS if getattr(context.get("user"), "is_operator", False) else _EVERYONE
    links = []
    for name, label in pages.items():
        try:
            url = reverse(name)
        except NoReverseMatch:
            continue
        links.append(Link(label, url, path == url or (url != "/" and path.startswith(url))))
    return links
