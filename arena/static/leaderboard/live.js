// Lets #results be replaced under a reader without moving their focus, scroll or selection.
const results = document.getElementById("results");
const all = (selector) => [...results.querySelectorAll(selector)];
let restore = () => {};

function rememberFocus() {
  const focused = document.activeElement;
  if (!results.contains(focused)) return () => {};
  const isAlike = (element) => element.getAttribute("href") === focused.getAttribute("href");
  const place = all(focused.localName).filter(isAlike).indexOf(focused);
  return () => all(focused.localName).filter(isAlike)[place]?.focus({ preventScroll: true });
}

// Filters that are not set stay out of the address.
document.addEventListener("htmx:configRequest", ({ detail: { formData } }) => {
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

results?.addEventListener("htmx:beforeSwap", () => {
  const offsets = all(".table-scroll").map((element) => element.scrollLeft);
  const opened = all("details").map((element) => element.open);
  const refocus = rememberFocus();
  restore = () => {
    all(".table-scroll").forEach((element, place) => (element.scrollLeft = offsets[place] ?? 0));
    all("details").forEach((element, place) => (element.open = opened[place] ?? false));
    refocus();
  };
});

results?.addEventListener("htmx:afterSwap", () => restore());
