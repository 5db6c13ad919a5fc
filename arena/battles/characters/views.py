from itertools import groupby

from django.contrib import messages
from django.forms.models import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from arena.accounts.access import SignedInRequest, operator_required
from arena.battles.characters import editing
from arena.battles.characters.cards import MAX_BODY_BYTES, import_card
from arena.battles.characters.forms import CardForm, CharacterForm
from arena.battles.models import Character
from arena.core.errors import Conflict, InvalidInput, NotFound
from arena.core.web.forms import SEEN

_form_view = require_http_methods(["GET", "HEAD", "POST"])


@require_safe
def gallery(request: HttpRequest) -> HttpResponse:
    offered = Character.objects.filter(enabled=True).defer("memory", "example_dialogue")
    ordered = sorted(offered, key=lambda each: (not each.category, each.category.casefold()))
    shelves = [(name, list(group)) for name, group in groupby(ordered, lambda each: each.category)]
    return render(request, "characters/gallery.html", {"shelves": shelves})


@operator_required
@_form_view
def characters(request: SignedInRequest) -> HttpResponse:
    """Lists them all, and takes a card."""
    form = CardForm(request.POST, request.FILES) if request.method == "POST" else CardForm()
    if form.is_valid():
        try:
            character, unused = import_card(**form.cleaned_data, actor=request.user)
        except InvalidInput as refusal:
            form.add_error(None, refusal.faults)
        except Conflict as refusal:
            form.add_error("file", str(refusal))
        else:
            left_out = f" Battles do not use its {' or its '.join(unused)}." if unused else ""
            messages.success(request, f"{character} is in the gallery.{left_out}")
            return redirect("battles:edit_character", character.slug)
    context = {
        "form": form,
        "characters": Character.objects.defer("memory", "example_dialogue"),
        "categories": editing.categories(),
    }
    return render(request, "characters/list.html", context, status=400 if form.errors else 200)


characters.max_body_bytes = MAX_BODY_BYTES  # type: ignore[attr-defined]


@operator_required
@_form_view
def edit(request: SignedInRequest, slug: str = "") -> HttpResponse:
    try:
        character = editing.character_called(slug) if slug else None
    except NotFound:
        if request.method != "POST":
            raise
        return _offer_as_new(request)
    form = CharacterForm(
        request.POST if request.method == "POST" else None,
        initial=model_to_dict(character) if character else None,
    )
    if form.is_valid():
        try:
            if character:
                saved = editing.update_character(slug, form.edits(), actor=request.user)
            else:
                saved = editing.create_character(form.cleaned_data, actor=request.user)
        except InvalidInput as refusal:
            form.add_error(None, refusal.faults)
        else:
            messages.success(request, f"{saved} is saved.")
            return redirect("battles:characters")
    context = {"form": form, "character": character, "categories": editing.categories()}
    return render(request, "characters/edit.html", context, status=400 if form.errors else 200)


def _offer_as_new(request: SignedInRequest) -> HttpResponse:
    """Keeps what was typed for a character that has gone since its page was opened."""
    typed = request.POST.copy()
    typed.pop(SEEN, None)
    context = {"form": CharacterForm(typed), "is_gone": True, "categories": editing.categories()}
    return render(request, "characters/edit.html", context, status=404)


@operator_required
@require_POST
def change(request: SignedInRequest, slug: str) -> HttpResponse:
    action, name = request.POST.get("action"), editing.character_called(slug).name
    if action == "delete":
        editing.delete_character(slug, actor=request.user)
    elif action in ("enable", "disable"):
        editing.update_character(slug, {"enabled": action == "enable"}, actor=request.user)
    else:
        raise InvalidInput({"action": "Use enable, disable or delete."})
    messages.success(request, f"{name} is {action}d.")
    return redirect("battles:characters")
