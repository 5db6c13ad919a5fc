// The server draws the conversation. This keeps the composer, focus and scrolling in step with it.
(() => {
  const byId = (id) => document.getElementById(id);
  const [battle, composer, message, dialog] = ["battle", "composer", "message", "report-dialog"].map(byId);
  const hasKeyboard = matchMedia("(pointer: fine)").matches;
  let transcript = byId("transcript");
  let sentText = null;
  let focusWasInBattle = false;
  let followsLatest = true;
  let retries = 0;
  let openedAt = Infinity;

  // htmx forgets its retries when a socket opens, and the server opens one even to turn it away.
  htmx.config.wsReconnectDelay = () => {
    if (performance.now() - openedAt > 5000) retries = 0;
    openedAt = Infinity;
    return 1000 * 2 ** Math.min(retries++, 5) * Math.random();
  };

  function showNotice(text) {
    const notice = Object.assign(document.createElement("p"), { className: "notice danger", textContent: text });
    byId("battle-notice").replaceChildren(notice);
  }

  function addCopyButtons() {
    for (const block of transcript.querySelectorAll(".reply pre:not(:has(button))")) {
      const button = Object.assign(document.createElement("button"), { className: "small", textContent: "Copy" });
      button.dataset.copy = "";
      block.prepend(button);
    }
  }

  function syncComposer() {
    const { phase, canSend } = transcript.dataset;
    composer.hidden = phase === "revealed" || phase === "erased";
    byId("send").hidden = phase === "replying";
    byId("stop").hidden = phase !== "replying";
    byId("send").disabled = canSend === undefined || sentText !== null;
  }

  function scrollToLatest() {
    const target = byId("reveal") ?? transcript.querySelector(".latest");
    if (!target) return;
    const hidden = target.getBoundingClientRect().bottom + battle.querySelector(".dock").offsetHeight + 16 - innerHeight;
    // Never past its top: a long reply is read from its start.
    const distance = Math.min(hidden, target.getBoundingClientRect().top - 8);
    if (distance > 0) scrollBy(0, distance);
  }

  function restoreFocus() {
    const wasLost = focusWasInBattle && (document.activeElement === document.body || !document.activeElement.checkVisibility());
    const target = byId("next-battle") ?? (wasLost ? byId("retry") ?? (hasKeyboard ? message : null) : null);
    target?.focus({ preventScroll: true });
  }

  function onNewTranscript(previous) {
    const { phase, url, announcement } = transcript.dataset;
    if (url) history.replaceState(null, "", url);
    // The text stays in the box until the server has it.
    if (sentText !== null && phase !== "empty" && message.value === sentText) message.value = "";
    const hasMoved = sentText !== null || phase !== previous.dataset.phase;
    sentText = null;
    syncComposer();
    addCopyButtons();
    restoreFocus();
    if (!hasMoved) return;
    byId("announcer").textContent = announcement;
    if (followsLatest) scrollToLatest();
  }

  // A reader who scrolls is left where they are until their next move.
  for (const gesture of ["wheel", "touchmove"]) {
    addEventListener(gesture, () => (followsLatest = false), { passive: true });
  }

  battle.addEventListener("htmx:wsOpen", ({ detail }) => {
    openedAt = performance.now();
    byId("connection").hidden = true;
    byId("battle-notice").replaceChildren();
    const { conversation } = transcript.dataset;
    if (conversation) detail.socketWrapper.sendImmediately(JSON.stringify({ action: "resume", conversation }));
  });

  battle.addEventListener("htmx:wsClose", () => {
    byId("connection").hidden = false;
    sentText = null;
    syncComposer();
  });

  battle.addEventListener("htmx:wsConfigSend", (event) => {
    byId("battle-notice").replaceChildren();
    followsLatest = true;
    const { action, text } = event.detail.parameters;
    if (action === "report") dialog.close();
    if (action !== "send") return;
    const limit = Number(message.dataset.maxLength);
    if ([...text].length > limit) {
      showNotice(`Shorten your message: the limit is ${limit.toLocaleString("en")} characters.`);
      return event.preventDefault();
    }
    sentText = text;
    syncComposer();
    if (!hasKeyboard) message.blur();
  });

  battle.addEventListener("htmx:wsBeforeMessage", () => {
    focusWasInBattle = battle.contains(document.activeElement);
  });

  battle.addEventListener("htmx:wsAfterMessage", ({ detail }) => {
    const previous = transcript;
    transcript = byId("transcript");
    if (transcript !== previous) return onNewTranscript(previous);
    if (detail.message.startsWith('<div hx-swap-oob="innerHTML:#battle-notice"')) {
      sentText = null;
      return syncComposer();
    }
    if (followsLatest) requestAnimationFrame(scrollToLatest);
  });

  // The socket carries every form; none may load a page.
  battle.addEventListener("submit", (event) => event.preventDefault());

  battle.addEventListener("click", ({ target }) => {
    const { prompt, reportTurn, reportSide, close } = target.closest("button")?.dataset ?? {};
    if (prompt !== undefined) {
      const draft = message.value;
      message.value = prompt;
      byId("send").click();
      if (draft.trim()) message.value = draft;
    } else if (reportTurn) {
      const form = dialog.querySelector("form");
      form.reset();
      form.elements.turn.value = reportTurn;
      form.elements.side.value = reportSide;
      dialog.showModal();
    } else if (close !== undefined) {
      dialog.close();
    }
  });

  message.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (message.value.trim()) byId("send").click();
  });

  document.addEventListener("keydown", (event) => {
    if (dialog.open || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (event.key === "Escape") {
      if (transcript.dataset.phase === "replying") byId("stop").click();
      else battle.querySelector("#controls button")?.focus();
    } else if (event.target.matches("input, textarea")) {
      return;
    } else if (event.key === "/" && !composer.hidden) {
      event.preventDefault();
      message.focus();
    } else if (/^[1-4]$/.test(event.key) && !event.repeat) {
      event.preventDefault();
      battle.querySelector(`.ballot [aria-keyshortcuts="${event.key}"]`)?.click();
    }
  });

  syncComposer();
  addCopyButtons();
  scrollToLatest();
  if (hasKeyboard && !composer.hidden) message.focus({ preventScroll: true });
})();
