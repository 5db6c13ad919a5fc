// One press does one thing, on every page, whatever has moved under the pointer since.
(() => {
  const DOUBLE_TAP_MS = 500;
  const FINGER_PIXELS = 32;
  // The user may have cancelled the request, which no event tells.
  const RESUBMIT_MS = 10_000;
  const CONTROLS = "button, a[href], [type=submit]";
  let isTouch = false;
  let beganOnControl = false;
  let submittedAt = new WeakMap();

  // A mouse's clicks come counted, but not every phone's taps. The first may have loaded this page.
  function isSecondTap({ clientX: x, clientY: y }) {
    const last = JSON.parse(sessionStorage.getItem("tap"));
    const isNear = last && Math.hypot(x - last.x, y - last.y) < FINGER_PIXELS;
    if (isNear && Date.now() - last.at < DOUBLE_TAP_MS) return true;
    sessionStorage.setItem("tap", JSON.stringify({ x, y, at: Date.now() }));
    return false;
  }

  function drop(event) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }

  addEventListener("pointerdown", (event) => (isTouch = event.pointerType !== "mouse"), true);
  addEventListener("input", () => sessionStorage.removeItem("tap"), true);

  // Nor does a second press move the focus, or select the text that has come under it.
  addEventListener("mousedown", (event) => {
    if (event.detail === 1) beganOnControl = Boolean(event.target.closest(CONTROLS));
    else if (beganOnControl) event.preventDefault();
  }, true);

  addEventListener("click", (event) => {
    // A click from the keyboard or a script has no count.
    if (!event.detail || !event.target.closest(CONTROLS)) return;
    if (event.detail > 1 || (isTouch && isSecondTap(event))) drop(event);
  }, true);

  addEventListener("keydown", (event) => {
    const { key, repeat, target } = event;
    if (key !== "Enter" || target.matches("textarea")) return;
    // In a field, Enter presses the first button, which is no choice between several.
    const wouldChoose = target.matches("input") && target.form?.querySelectorAll("button[name]").length > 1;
    if (repeat || wouldChoose) drop(event);
  }, true);

  document.addEventListener("submit", (event) => {
    const { target: form, submitter } = event;
    if (event.defaultPrevented || (submitter?.formMethod || form.method) !== "post") return;
    if (Date.now() - (submittedAt.get(form) ?? 0) < RESUBMIT_MS) return drop(event);
    const question = submitter?.dataset.confirm ?? form.dataset.confirm;
    if (question && !confirm(question)) return drop(event);
    submittedAt.set(form, Date.now());
  });

  addEventListener("pageshow", () => (submittedAt = new WeakMap()));

  // htmx would queue the second press, and send it when the first is answered.
  document.addEventListener("htmx:confirm", (event) => {
    const isPress = ["click", "submit"].includes(event.detail.triggeringEvent?.type);
    if (isPress && event.detail.verb === "post" && event.target.matches(".htmx-request")) event.preventDefault();
  });
})();
