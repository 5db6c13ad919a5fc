// Keeps what is typed into a form, in this tab, until the server has accepted it.
//
// <form method="post">          has a draft, which goes once the form is accepted
// <form data-draft>             has one that stays until its fields are as the server gave them
// <input type="hidden" data-draft>  is saved and restored with the typed fields
// data-forgets-drafts="/path/"  drops the drafts of the pages under that path, in every tab:
//                               on a form when it is submitted, and elsewhere when it is shown
// data-keeps-drafts             marks a page that means that the last form was not accepted
const drafts = (() => {
  const PREFIX = "draft:";
  const REFUSALS = "[data-keeps-drafts], .errorlist, .notice.danger[role=alert]:not([hidden]), .messages .danger";
  // Beside password fields. A webhook's or a function's address can itself be the key.
  const SECRET_NAME = /(key|secret|token|password|headers|\.url|login|username)$/;
  const URL_WITH_SECRET = /^\s*https?:\/\/([^/\s]*@|\S*[?&][\w-]*(key|token|secret|sig|code|auth))/i;
  const account = document.body.dataset.account;
  const otherTabs = new BroadcastChannel("drafts");
  const keys = new WeakMap();
  // For each form that awaits its answer, the fields that were typed in meanwhile.
  const typedLater = new WeakMap();

  const read = (key) => JSON.parse(sessionStorage.getItem(key));
  const write = (key, draft) => sessionStorage.setItem(key, JSON.stringify(draft));
  const keysUnder = (path) => Object.keys(sessionStorage).filter((key) => key.startsWith(PREFIX + path));
  const isToggle = (field) => field.type === "checkbox" || field.type === "radio";
  const nameOf = (field) => (isToggle(field) ? `${field.name}=${field.value}` : field.name);
  const valueOf = (field) => (isToggle(field) ? field.checked : field.value);
  const isTyped = (field) => field.type !== "hidden";

  function fieldsOf(form) {
    const never = "[type=password], [type=file], [type=hidden]:not([data-draft])";
    const fields = form.querySelectorAll(`:is(input, textarea, select)[name]:not(${never})`);
    return [...fields].filter((field) => !SECRET_NAME.test(field.name));
  }

  function isAsGiven(field, value) {
    if (isToggle(field)) return value === field.defaultChecked;
    if (!field.options) return value.trim() === field.defaultValue.trim();
    return value === (field.querySelector("[selected]") ?? field.options[0])?.value;
  }

  function keyOf(form, path) {
    const name = form.getAttribute("id") ?? [form.getAttribute("action"), ...fieldsOf(form).map((field) => field.id)];
    return `${PREFIX}${path}#${name}`;
  }

  function save(form, path = location.pathname) {
    const earlier = read(keys.get(form))?.values ?? {};
    sessionStorage.removeItem(keys.get(form));
    keys.set(form, keyOf(form, path));
    // A form that came back with faults was given the typed values, which are still unsaved.
    const isKept = (field) => nameOf(field) in earlier || !isTyped(field) || !isAsGiven(field, valueOf(field));
    const kept = fieldsOf(form).filter((field) => isKept(field) && !URL_WITH_SECRET.test(field.value));
    const values = Object.fromEntries(kept.map((field) => [nameOf(field), valueOf(field)]));
    if (kept.length) write(keys.get(form), { account, values });
  }

  function fill(fields, values) {
    for (const field of fields) field[isToggle(field) ? "checked" : "value"] = values[nameOf(field)];
  }

  // Restored settings must not pass for saved ones.
  function announce(form) {
    const note = document.getElementById("draft-note").content.firstElementChild.cloneNode(true);
    note.querySelector("button").addEventListener("click", () => {
      sessionStorage.removeItem(keys.get(form));
      form.reset();
      location.reload();
    });
    form.prepend(note);
  }

  function restore(form, { values }) {
    const fields = fieldsOf(form).filter((field) => nameOf(field) in values);
    const changed = fields.filter((field) => isTyped(field) && !isAsGiven(field, values[nameOf(field)]));
    if (!changed.length && !form.matches("[data-draft]")) return sessionStorage.removeItem(keys.get(form));
    fill(fields, values);
    for (const field of changed) field.closest("details")?.setAttribute("open", "");
    if (form.matches(".stack:not([data-draft], dialog *)")) announce(form);
    if (!changed.length && fields.every(isTyped)) sessionStorage.removeItem(keys.get(form));
  }

  // The server's answer is the truth about what was sent, but not about what was typed since.
  function settle(form, { values, later }) {
    fill(fieldsOf(form).filter((field) => later.includes(nameOf(field)) && nameOf(field) in values), values);
    const stays = form.matches("[data-draft]") || form.querySelector(REFUSALS);
    if (!stays) sessionStorage.removeItem(keys.get(form));
    if (stays || later.length) save(form);
  }

  function adoptForms() {
    for (const form of document.querySelectorAll("form:is([method=post], [data-draft])")) {
      if (keys.has(form)) continue;
      keys.set(form, keyOf(form, location.pathname));
      const draft = read(keys.get(form));
      // A guest's draft goes with them when they sign in.
      if (!draft || (draft.account && draft.account !== account)) continue;
      (draft.later ? settle : restore)(form, draft);
    }
    for (const mark of document.querySelectorAll("[data-forgets-drafts]:not(form)")) forget(mark.dataset.forgetsDrafts);
  }

  function markSent(form) {
    const draft = read(keys.get(form));
    if (draft) write(keys.get(form), { ...draft, later: [...(typedLater.get(form) ?? [])] });
  }

  function judgeSentDrafts() {
    const [{ type, redirectCount }] = performance.getEntriesByType("navigation");
    const isAnswer = type === "navigate" || redirectCount > 0;
    const wasAccepted = isAnswer && !document.querySelector(REFUSALS);
    const cameBackWithFaults = document.querySelector("form .errorlist");
    for (const key of keysUnder("/")) {
      const { later, ...draft } = read(key);
      if (later && wasAccepted) sessionStorage.removeItem(key);
      else if (later && !cameBackWithFaults) write(key, draft);
    }
  }

  function forget(path) {
    for (const key of keysUnder(path)) sessionStorage.removeItem(key);
  }

  otherTabs.addEventListener("message", ({ data: path }) => {
    forget(path);
    document.dispatchEvent(new CustomEvent("drafts:forgotten", { detail: path }));
  });

  // These two listen on the window, so as to come after the page's own listeners.
  addEventListener("input", ({ target }) => {
    if (!keys.has(target.form)) return;
    typedLater.get(target.form)?.add(nameOf(target));
    save(target.form);
  });

  addEventListener("submit", ({ target: form, submitter, defaultPrevented }) => {
    if (defaultPrevented || submitter?.formMethod === "dialog") return;
    markSent(form);
    if (!form.dataset.forgetsDrafts) return;
    forget(form.dataset.forgetsDrafts);
    sessionStorage.setItem("forgotten", form.dataset.forgetsDrafts);
  });

  document.addEventListener("htmx:beforeRequest", ({ target }) => keys.has(target) && typedLater.set(target, new Set()));
  document.addEventListener("htmx:beforeOnLoad", ({ target, detail }) => detail.xhr.status < 400 && markSent(target));
  document.addEventListener("htmx:afterSwap", adoptForms);
  document.addEventListener("htmx:wsAfterMessage", adoptForms, true);

  // The other tabs are told from the next page, when the server has acted.
  if (sessionStorage.getItem("forgotten")) otherTabs.postMessage(sessionStorage.getItem("forgotten"));
  sessionStorage.removeItem("forgotten");
  judgeSentDrafts();
  adoptForms();
  return { save };
})();
