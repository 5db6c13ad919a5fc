// The message box. A sent message waits in view until the transcript has it, or else comes back.
(() => {
  const [composer, message] = ["composer", "message"].map(byId);
  // Saved with the draft: the waiting message, the turn that it follows, and the last void turn
  // whose message was put back in the box.
  const { waiting, after, returned, mode, character } = composer.elements;
  let isOnItsWay = false;

  const latestPrompt = () => document.querySelector(".latest .prompt")?.textContent ?? "";
  const isSame = (one, other) => one.replace(/\s/g, "") === other.replace(/\s/g, "");
  const hasArrived = () => battle.state.turn !== after.value && isSame(latestPrompt(), waiting.value);

  function show() {
    const { phase, canSend } = battle.state;
    composer.hidden = phase === "revealed" || phase === "erased";
    byId("stop").hidden = phase !== "replying";
    byId("send").disabled = canSend === undefined || Boolean(waiting.value);
    byId("waiting").hidden = !waiting.value;
    byId("waiting-text").textContent = waiting.value;
    byId("waiting-state").textContent = isOnItsWay ? "Sending" : "Waiting for the connection";
    byId("unsent").hidden = phase !== "revealed" || !message.value.trim();
    byId("unsent-text").textContent = byId("unsent").hidden ? "" : message.value;
    if (phase !== "erased") drafts.save(composer);
  }

  function takeBack() {
    if (!isSame(message.value, waiting.value)) message.value = [waiting.value, message.value].filter(Boolean).join("\n\n");
    waiting.value = "";
    isOnItsWay = false;
  }

  function deliver() {
    if (!waiting.value || isOnItsWay || !battle.isCurrent) return;
    if (battle.state.canSend === undefined) return takeBack();
    battle.send({ action: "send", text: waiting.value, mode: mode.value, character: character.value });
    isOnItsWay = true;
  }

  // The next turn replaces a void one, so its message would be lost.
  function returnVoidMessage() {
    const { phase, turn } = battle.state;
    if (phase !== "void" || returned.value === turn || message.value.trim()) return;
    returned.value = turn;
    if (!isSame(latestPrompt(), waiting.value)) message.value = latestPrompt();
  }

  function send(text) {
    const limit = Number(message.dataset.maxLength);
    const awaitsVote = byId("send").disabled && !waiting.value && battle.state.phase === "voting";
    if (text.trim() && awaitsVote) battle.notify("Choose between the replies first. Your message stays in the box.");
    if (byId("send").disabled || !text.trim()) return;
    if ([...text].length > limit) return battle.notify(`Shorten your message: the limit is ${limit.toLocaleString("en")} characters.`);
    if (isSame(message.value, text)) message.value = "";
    waiting.value = text;
    after.value = battle.state.turn;
    battle.notify("");
    if (!battle.isCurrent) battle.catchUp();
    deliver();
    returnVoidMessage();
    show();
    battle.followsLatest = true;
    battle.scrollToLatest();
    if (hasKeyboard) message.focus({ preventScroll: true });
    else message.blur();
  }

  function onShown() {
    if (battle.state.phase === "erased") message.value = waiting.value = "";
    if (hasArrived()) waiting.value = "";
    if (!waiting.value) isOnItsWay = false;
    deliver();
    if (!waiting.value) returnVoidMessage();
    show();
  }

  battle.on("battle:shown", onShown);
  battle.on("battle:refused", () => (takeBack(), show()));
  battle.on("htmx:wsOpen", () => (deliver(), show()));
  // Whether it arrived shows once the page has caught up.
  battle.on("htmx:wsClose", () => ((isOnItsWay = false), show()));

  composer.addEventListener("submit", () => send(message.value));

  message.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    send(message.value);
  });

  battle.on("click", ({ target }) => {
    const prompt = target.closest("[data-prompt]")?.dataset.prompt;
    if (prompt) send(prompt);
    if (!byId("unsent").hidden && target.closest("a")?.pathname === "/") drafts.save(composer, "/");
  });

  document.addEventListener("drafts:forgotten", ({ detail: path }) => {
    if (!location.pathname.startsWith(path)) return;
    message.value = waiting.value = "";
    show();
  });

  // A reload sends nothing by itself.
  if (!hasArrived()) takeBack();
  onShown();
  if (hasKeyboard && !composer.hidden) message.focus({ preventScroll: true });
})();
