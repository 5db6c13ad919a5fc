// What every page shares: a visible word when a request fails, polls, the CSRF token, and copying.
let toastTimer;

function showToast(text) {
  const toast = document.getElementById("toast");
  toast.textContent = text;
  toast.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.hidden = true), 6000);
}

document.addEventListener("htmx:responseError", ({ detail: { xhr } }) => {
  const isRefusal = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
  showToast(isRefusal ? xhr.responseText : "That did not work. Reload the page and try again.");
});

document.addEventListener("htmx:sendError", () => {
  showToast("The arena cannot be reached. Check your connection, then try again.");
});

// A poll waits while its tab is hidden, or while text that it would replace is selected.
document.addEventListener("htmx:beforeRequest", (event) => {
  if (!event.target.matches("[data-poll]")) return;
  const { isCollapsed, anchorNode } = getSelection();
  const isSelecting = !isCollapsed && event.detail.target.contains(anchorNode);
  if (document.hidden || isSelecting) event.preventDefault();
});

// Signing in, in any tab, replaces the token that this page was given.
const csrfToken = () => document.cookie.match(/(?:^|; )csrftoken=(\w+)/)?.[1];

document.addEventListener("submit", ({ target }) => {
  const field = target.elements.csrfmiddlewaretoken;
  if (field) field.value = csrfToken() ?? field.value;
}, true);

document.addEventListener("htmx:configRequest", ({ detail: { headers, formData } }) => {
  headers["X-CSRFToken"] = csrfToken() ?? headers["X-CSRFToken"];
  formData.delete("csrfmiddlewaretoken");
});

// Otherwise a reload would send the form again, and make a second secret.
if (document.querySelector("[data-shown-once]")) history.replaceState(null, "");

// <button data-copy="#selector"> copies that element's text. Left empty, it copies the code beside it.
document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  const source = button.dataset.copy
    ? document.querySelector(button.dataset.copy)
    : button.parentElement.querySelector("code");
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(source.textContent);
  } else {
    // The clipboard API exists only on HTTPS and localhost.
    getSelection().selectAllChildren(source);
    document.execCommand("copy");
  }
  button.dataset.label ??= button.textContent;
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = button.dataset.label), 1500);
});
