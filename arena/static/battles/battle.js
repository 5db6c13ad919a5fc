// The server draws the conversation. This keeps the socket, focus and scrolling in step with it.
// It tells the page's other scripts of each new transcript ("battle:shown") and each refusal.
const byId = (id) => document.getElementById(id);
const hasKeyboard = matchMedia("(pointer: fine)").matches;

const battle = {
  element: byId("battle"),
  socket: null,
  // Whether the page has caught up with the conversation since the socket opened.
  isCurrent: false,
  followsLatest: true,
  get state() {
    return byId("transcript").dataset;
  },
  on(name, listener) {
    this.element.addEventListener(name, listener);
  },
  emit(name) {
    this.element.dispatchEvent(new Event(name, { bubbles: true }));
  },
  send(frame) {
    this.socket?.sendImmediately(JSON.stringify(frame));
  },
  catchUp() {
    const { conversation } = this.state;
    if (conversation) this.send({ action: "resume", conversation });
  },
  notify(text) {
    const notice = Object.assign(document.createElement("p"), { className: "notice danger", textContent: text });
    byId("battle-notice").replaceChildren(...(text ? [notice] : []));
  },
  scrollToLatest() {
    const target = ["#waiting", "#unsent", "#reveal", ".latest"]
      .map((selector) => document.querySelector(`${selector}:not([hidden])`))
      .find(Boolean);
    if (!target || !this.followsLatest) return;
    const { top, bottom } = target.getBoundingClientRect();
    const hidden = bottom + document.querySelector(".dock").offsetHeight + 16 - innerHeight;
    // Never past its top: a long reply is read from its start.
    const distance = Math.min(hidden, top - 8);
    if (distance > 0) scrollBy(0, distance);
  },
};

(() => {
  const dialog = byId("report-dialog");
  let before;
  let retries = 0;
  let openedAt = Infinity;

  // htmx forgets its retries when a socket opens, and the server opens one even to turn it away.
  htmx.config.wsReconnectDelay = () => {
    if (performance.now() - openedAt > 5000) retries = 0;
    openedAt = Infinity;
    return 1000 * 2 ** Math.min(retries++, 5) * Math.random();
  };

  function addCopyButtons() {
    for (const block of document.querySelectorAll(".reply pre:not(:has(button))")) {
      const button = Object.assign(document.createElement("button"), { className: "small", textContent: "Copy" });
      button.dataset.copy = "";
      block.prepend(button);
    }
  }

  function restoreFocus(isNewPhase) {
    const { focused } = before;
    const wasLost = battle.element.contains(focused) ? !focused.checkVisibility() : !focused.isConnected;
    const fallback = [byId(focused.id), hasKeyboard ? byId("message") : null].find((each) => each?.checkVisibility());
    const target = (isNewPhase ? byId("next-battle") : null) ?? (wasLost ? fallback : null);
    target?.focus({ preventScroll: true });
  }

  function onNewTranscript() {
    const { phase, url, turn, announcement } = battle.state;
    const hasMoved = phase !== before.transcript.dataset.phase || turn !== before.transcript.dataset.turn;
    if (url) history.replaceState(null, "", url);
    battle.isCurrent = true;
    addCopyButtons();
    battle.emit("battle:shown");
    if (scrollY !== before.scrollY) scrollTo(0, before.scrollY);
    restoreFocus(hasMoved);
    if (!hasMoved) return;
    byId("announcer").textContent = announcement;
    battle.scrollToLatest();
  }

  // A reader who scrolls is left where they are until their next move.
  for (const gesture of ["wheel", "touchmove"]) {
    addEventListener(gesture, () => (battle.followsLatest = false), { passive: true });
  }
  document.addEventListener("pager:turned", () => (battle.followsLatest = false));

  battle.on("htmx:wsOpen", ({ detail }) => {
    openedAt = performance.now();
    byId("connection").hidden = true;
    battle.notify("");
    battle.socket = detail.socketWrapper;
    battle.isCurrent = !battle.state.conversation;
    battle.catchUp();
  });

  battle.on("htmx:wsClose", () => {
    byId("connection").hidden = false;
    battle.socket = null;
    battle.isCurrent = false;
  });

  battle.on("htmx:wsConfigSend", ({ detail }) => {
    battle.notify("");
    battle.followsLatest = ["vote", "reveal"].includes(detail.parameters.action);
    dialog.close();
  });

  battle.on("htmx:wsBeforeMessage", () => {
    before = { transcript: byId("transcript"), focused: document.activeElement, scrollY };
  });

  battle.on("htmx:wsAfterMessage", ({ detail }) => {
    if (byId("transcript") !== before.transcript) return onNewTranscript();
    if (!detail.message.startsWith('<div hx-swap-oob="innerHTML:#battle-notice"')) {
      requestAnimationFrame(() => battle.scrollToLatest());
    } else if (!byId("battle-notice").querySelector(".good")) {
      battle.emit("battle:refused");
    }
  });

  // Another tab has deleted a conversation, which may be this one, or has signed out.
  document.addEventListener("drafts:forgotten", ({ detail: path }) => {
    if (location.pathname.startsWith(path)) battle.catchUp();
  });

  // The socket carries every form; none may load a page.
  battle.on("submit", (event) => event.preventDefault());

  battle.on("click", ({ target }) => {
    const { reportTurn, reportSide, reason, close } = target.closest("button")?.dataset ?? {};
    if (close !== undefined) dialog.close();
    if (!reportTurn) return;
    const fields = dialog.querySelector("form").elements;
    const isSameReply = fields.turn.value === reportTurn && fields.side.value === reportSide;
    if (!isSameReply || !fields.reason.value) fields.reason.value = reason ?? "";
    fields.turn.value = reportTurn;
    fields.side.value = reportSide;
    dialog.showModal();
  });

  addCopyButtons();
  document.addEventListener("DOMContentLoaded", () => battle.scrollToLatest());
})();
