"""An owner's chat with a submission. The page itself holds the history."""

import json
from typing import Any, cast

from asgiref.sync import sync_to_async
from django import forms
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from arena.accounts.access import SignedInRequest
from arena.accounts.models import User
from arena.core.errors import Refusal
from arena.submissions.chat import chat_with
from arena.submissions.lookup import find_submission, require_manager
from inference.chat.request import ChatRequest, Message
from inference.prompts.personas import Persona
from inference.validation import storable

MAX_MESSAGES = 100
MAX_TEXT_LENGTH = 8000


def _text_area(rows: int, **options: Any) -> forms.CharField:
    widget = forms.Textarea({"rows": rows, "dir": "auto"})
    return forms.CharField(widget=widget, max_length=MAX_TEXT_LENGTH, **options)


class PlaygroundForm(forms.Form):
    bot_name = forms.CharField(max_length=100, initial=Persona.bot_name, required=False)
    user_name = forms.CharField(max_length=100, initial=Persona.user_name, required=False)
    memory = _text_area(2, required=False, help_text="Who the bot is.")
    prompt = _text_area(2, required=False, help_text="The scene, or example dialogue.")
    message = _text_area(2, label="Your message")
    history = forms.CharField(required=False, widget=forms.HiddenInput)

    def clean_history(self) -> list[str]:
        """A JSON list of the user's and the bot's texts in turn."""
        try:
            texts = json.loads(self.cleaned_data["history"] or "[]")
        except (ValueError, RecursionError):
            texts = None
        if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
            raise forms.ValidationError("The history is damaged. Start over.")
        if len(texts) >= MAX_MESSAGES:
            raise forms.ValidationError(f"A chat holds {MAX_MESSAGES} messages. Start over.")
        return [storable(text) for text in texts]

    def earlier_messages(self) -> tuple[Message, ...]:
        texts = self.cleaned_data.get("history", [])
        return tuple(
            Message("assistant" if i % 2 else "user", text) for i, text in enumerate(texts)
        )

    def chat_request(self) -> ChatRequest:
        # Browsers send each line break as CRLF.
        values = {
            name: self.cleaned_data[name].replace("\r\n", "\n")
            for name in ("bot_name", "user_name", "memory", "prompt", "message")
        }
        message = values.pop("message")
        persona = {name: text for name, text in values.items() if text}
        return Persona(**persona).request(*self.earlier_messages()).then("user", message)

    def continued(self, history: tuple[Message, ...]) -> "PlaygroundForm":
        """The form for the next message."""
        texts = json.dumps([each.text for each in history], ensure_ascii=False)
        return PlaygroundForm(initial=self.cleaned_data | {"message": "", "history": texts})


@login_required
@require_POST
async def chat(request: SignedInRequest, submission_id: str) -> HttpResponse:
    user = cast(User, await request.auser())
    submission = await sync_to_async(find_submission)(submission_id)
    require_manager(user, submission)
    form = PlaygroundForm(request.POST)
    is_valid = form.is_valid()
    context: dict[str, Any] = {"form": form, "chat": form.earlier_messages()}
    if is_valid:
        asked = form.chat_request()
        try:
            reply = await chat_with(submission, asked, actor=user)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
        else:
            history = asked.then("assistant", reply.text).history
            context = {"form": form.continued(history), "chat": history, "reply": reply}
    context |= {"submission": submission, "takes_focus": True}
    return await sync_to_async(render)(request, "developers/submission/_playground.html", context)
