from django import template

from arena.core.web.markdown import render_markdown

register = template.Library()
register.filter("markdown", render_markdown)
