// The whole ballot works from the keyboard. As in a battle, a digit only chooses; Enter votes.
(() => {
  let chosen;

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.repeat) return;
    if (event.target.matches("textarea")) {
      if (event.key === "Escape") event.target.blur();
      return;
    }
    // A space after a digit is stray typing, which must not press the button.
    if (event.key === " " && event.target === chosen) return chosen.blur();
    const control = document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
    if (!control) return;
    event.preventDefault();
    if (control.matches("input")) return control.click();
    chosen = control;
    control.focus();
  });
})();
