// Dialogs, and the playground's message box.
document.addEventListener("click", ({ target }) => {
  const opener = target.closest("[data-opens]");
  if (opener) document.getElementById(opener.dataset.opens).showModal();
});

document.addEventListener("keydown", (event) => {
  const sends = event.key === "Enter" && !event.shiftKey && !event.isComposing;
  if (sends && event.target.matches("[data-sends-on-enter] textarea")) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
});

// A sent message leaves the box free for the next one, and comes back if it gets no reply.
(() => {
  const byId = (id) => document.getElementById(id);
  let sentText = "";

  function giveBack() {
    const box = byId("id_message");
    if (box.value !== sentText) box.value = [sentText, box.value].filter(Boolean).join("\n\n");
    byId("sent").hidden = true;
    drafts.save(box.form);
  }

  document.addEventListener("htmx:beforeSend", ({ target }) => {
    if (target.id !== "playground") return;
    sentText = byId("id_message").value;
    Object.assign(byId("sent"), { textContent: sentText, hidden: false });
    byId("id_message").value = "";
    byId("id_message").focus();
  });

  for (const failure of ["htmx:sendError", "htmx:responseError"]) {
    document.addEventListener(failure, ({ target }) => target.id === "playground" && giveBack());
  }

  document.addEventListener("htmx:afterSwap", ({ target }) => {
    if (target.id === "playground" && byId("id_message").defaultValue) giveBack();
  });
})();
