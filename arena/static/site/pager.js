// On a phone, two replies that do not fit the screen together become two pages, a swipe apart.
// Each keeps the place where its reader left it.
(() => {
  const phone = matchMedia("(max-width: 44rem)");
  const SHARE_OF_SCREEN = 0.55;
  // By the id of each paged turn, as the server's updates replace the elements.
  const readings = new Map();

  const offsetOf = (replies, side) => (side === "a" ? 0 : replies.scrollWidth - replies.clientWidth);
  const depthIn = (pair) => Math.max(0, -pair.getBoundingClientRect().top);

  function mark(pair, { side, depths }) {
    for (const button of pair.querySelectorAll("[data-shows]")) {
      button.setAttribute("aria-pressed", button.dataset.shows === side);
      button.querySelector(".unread").hidden = button.dataset.shows in depths;
    }
  }

  function layOut() {
    if (!phone.matches) return;
    for (const pair of document.querySelectorAll(".pair:not(.paged)")) {
      const fits = pair.offsetHeight <= innerHeight * SHARE_OF_SCREEN;
      if (!fits && !readings.has(pair.id)) readings.set(pair.id, { side: "a", depths: { a: 0 } });
      if (readings.has(pair.id)) pair.classList.add("paged");
    }
  }

  function restore() {
    layOut();
    for (const pair of document.querySelectorAll(".paged")) {
      const [reading, replies] = [readings.get(pair.id), pair.querySelector(".replies")];
      replies.scrollLeft = offsetOf(replies, reading.side);
      mark(pair, reading);
    }
  }

  function turnTo(pair, side) {
    const reading = readings.get(pair.id);
    if (side === reading.side) return;
    reading.depths[reading.side] = depthIn(pair);
    reading.depths[side] ??= 0;
    reading.side = side;
    document.dispatchEvent(new Event("pager:turned"));
    if (reading.depths[side] || depthIn(pair)) scrollBy(0, pair.getBoundingClientRect().top + reading.depths[side]);
    mark(pair, reading);
  }

  document.addEventListener("scroll", ({ target }) => {
    if (!phone.matches || !target.matches?.(".paged .replies")) return;
    turnTo(target.closest(".pair"), target.scrollLeft > offsetOf(target, "b") / 2 ? "b" : "a");
  }, true);

  document.addEventListener("click", ({ target }) => {
    const side = target.closest("[data-shows]")?.dataset.shows;
    if (!side) return;
    const replies = target.closest(".pair").querySelector(".replies");
    replies.scrollLeft = offsetOf(replies, side);
  });

  document.addEventListener("battle:shown", restore);
  document.addEventListener("htmx:wsAfterMessage", layOut);
  phone.addEventListener("change", restore);
  restore();
})();
