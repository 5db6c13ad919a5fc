from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from arena.accounts.access import SignedInRequest
from arena.core.errors import Refusal
from arena.developers.playground import PlaygroundForm
from arena.submissions.chat import chat_with
from arena.submissions.lookup import find_submission, require_manager


@login_required
@require_POST
def chat(request: SignedInRequest, submission_id: str) -> HttpResponse:
    submission = find_submission(submission_id)
    require_manager(request.user, submission)
    form = PlaygroundForm(request.POST)
    is_valid = form.is_valid()
    context: dict[str, Any] = {"form": form, "chat": form.earlier_messages()}
    if is_valid:
        conversation = form.conversation()
        try:
            reply = chat_with(submission, conversation, actor=request.user)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
        else:
            conversation = conversation.then("bot", reply.model_output)
            context = {
                "form": form.continued(conversation),
                "chat": conversation.messages,
                "reply": reply,
            }
    context |= {"submission": submission, "takes_focus": True}
    return render(request, "developers/_playground.html", context)
