// Typing goes to the message box from anywhere. A digit only moves along the ballot; Enter votes.
(() => {
  const message = byId("message");
  // If more typing follows, these were the start of a message.
  let digits = "";

  function choose(event) {
    const button = event.target.closest(".ballot")?.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
    if (!button) return false;
    event.preventDefault();
    button.focus();
    digits += event.key;
    return true;
  }

  function write(event) {
    // A space scrolls, or presses the button that was tabbed to.
    if ((event.key === " " && !digits) || byId("composer").hidden) return;
    message.value += digits;
    message.focus();
    if (event.key === "/" && !digits) event.preventDefault();
  }

  document.addEventListener("keydown", (event) => {
    const isElsewhere = byId("report-dialog").open || document.querySelector(":popover-open");
    if (isElsewhere || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (event.key === "Escape") {
      if (battle.state.phase === "replying") byId("stop").click();
      else document.querySelector("#controls [tabindex]")?.focus();
    } else if ([...event.key].length === 1 && !event.target.matches("input, textarea")) {
      if (choose(event)) return;
      write(event);
    }
    if (event.key !== "Shift") digits = "";
  });

  addEventListener("pointerdown", () => (digits = ""));
})();
