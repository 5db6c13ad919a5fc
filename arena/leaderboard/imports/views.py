"""The operators' page for bringing votes in and taking them out."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from arena.accounts.access import SignedInRequest, operator_required
from arena.core.errors import Conflict, InvalidInput
from arena.core.web.polling import render_live, version_of
from arena.leaderboard.exports.exporting import export_response
from arena.leaderboard.imports.importing import MAX_UPLOAD_BYTES, upload_file
from arena.leaderboard.imports.models import VoteImport
from arena.leaderboard.imports.voiding import ACTIONS
from arena.leaderboard.slices.forms import SliceForm

IMPORTS_SHOWN = 20
# The form's other fields travel with the file.
MAX_BODY_BYTES = MAX_UPLOAD_BYTES + 2**16


class UploadForm(forms.Form):
    file = forms.FileField(
        label="Vote file",
        help_text="CSV, TSV, .xlsx, JSON, JSON Lines or Parquet, gzipped or not, up to "
        f"{settings.RINGSIDE_MAX_UPLOAD_MIB} MiB.",
        widget=forms.FileInput(attrs={"data-max-bytes": MAX_UPLOAD_BYTES}),
    )
    exclude_flagged = forms.BooleanField(label="Ban voters who seem to rig", required=False)
    merge = forms.BooleanField(
        label="Merge with submissions",
        required=False,
        help_text="Adds votes to those with the same id. Such votes retire no model.",
    )
    text = forms.BooleanField(label="Keep the conversations", required=False)


class ExportForm(SliceForm):
    layout = forms.ChoiceField(
        choices={"votes": "Every vote", "preference": "Preference data, for training"},
        required=False,
        help_text="Every vote comes with any reason for its exclusion, and this arena's voters get "
        "pseudonyms. Preference data holds the prompt and both replies of each decided vote.",
    )
    format = forms.ChoiceField(
        choices={"jsonl": "JSON Lines", "csv": "CSV", "parquet": "Parquet"},
        required=False,
        help_text="Preference data cannot be CSV.",
    )
    text = forms.BooleanField(label="Include the conversations", required=False)
    model = forms.CharField(label="Model's id", required=False)


@operator_required
@require_http_methods(["GET", "HEAD", "POST"])
def imports(request: SignedInRequest) -> HttpResponse:
    form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
    if form.is_valid():
        try:
            upload_file(**form.cleaned_data, actor=request.user)
            return redirect("leaderboard:imports")
        except InvalidInput as refusal:
            form.add_error(None, refusal.faults)
    return _page(request, form, ExportForm())


imports.max_body_bytes = MAX_BODY_BYTES  # type: ignore[attr-defined]


@operator_required
@require_POST
def change(request: SignedInRequest, pk: int) -> HttpResponse:
    if (action := ACTIONS.get(request.POST.get("action", ""))) is None:
        raise InvalidInput({"action": f"Choose one of {', '.join(ACTIONS)}."})
    try:
        record = action(pk, actor=request.user)
    except Conflict as refusal:
        messages.error(request, str(refusal))
    else:
        outcome = "is void. None of its votes counts." if record.voided_at else "counts again."
        messages.success(request, f"Import {pk} {outcome}")
    return redirect("leaderboard:imports")


@operator_required
@require_safe
def progress(request: SignedInRequest) -> HttpResponse:
    return render_live(request, "imports/_imports.html", _recent_imports())


@operator_required
@require_safe
def export(request: SignedInRequest) -> HttpResponseBase:
    form = ExportForm(request.GET)
    if form.is_valid():
        try:
            return export_response(
                form.cleaned_data["format"] or "jsonl",
                layout=form.cleaned_data["layout"] or "votes",
                model=form.cleaned_data["model"],
                text=form.cleaned_data["text"],
                actor=request.user,
                among=form.slice(),
            )
        except InvalidInput as refusal:
            form.add_error(None, refusal.faults)
    return _page(request, UploadForm(), form)


def _page(request: SignedInRequest, form: UploadForm, export_form: ExportForm) -> HttpResponse:
    recent, export_form.auto_id = _recent_imports(), "export_%s"
    version = version_of(request, "imports/_imports.html", recent)
    context = {"form": form, "export_form": export_form, "version": version, **recent}
    status = 400 if form.errors or export_form.errors else 200
    return render(request, "imports/index.html", context, status=status)


def _recent_imports() -> dict[str, Any]:
    recent = list(VoteImport.objects.defer("model_names")[:IMPORTS_SHOWN])
    return {"imports": recent, "is_busy": not all(each.is_finished for each in recent)}
