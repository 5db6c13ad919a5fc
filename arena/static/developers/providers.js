// The page of providers: shows a preset's address, filters models, and asks a ticked one's price.
(() => {
  const addresses = JSON.parse(document.getElementById("addresses").textContent);

  function showAddress() {
    const form = document.getElementById("connect");
    const { url, isKnown } = addresses[form.elements.preset.value];
    form.elements.base_url.placeholder = url;
    form.querySelector("details").open ||= !isKnown;
  }

  function showPrice(box) {
    box.closest("li").querySelector("fieldset").disabled = !box.checked;
  }

  function filter(search) {
    const words = search.value.toLowerCase().split(/\s+/);
    for (const box of search.form.querySelectorAll("[name=models]")) {
      const name = box.value.toLowerCase();
      box.closest("li").hidden = !box.checked && !words.every((word) => name.includes(word));
    }
  }

  document.addEventListener("input", ({ target }) => {
    if (target.name === "preset") showAddress();
    if (target.name === "models") showPrice(target);
    if (target.matches("[data-filter]")) filter(target);
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.matches("[data-filter]")) event.preventDefault();
  });
  document.addEventListener("models-added", ({ target: form }) => {
    form.elements.others.value = "";
    for (const box of form.querySelectorAll("[name=models]:checked")) {
      box.checked = false;
      showPrice(box);
    }
  });
  document.addEventListener("htmx:afterSettle", ({ target }) => {
    if (target.id === "connect") showAddress();
  });
  document.addEventListener("DOMContentLoaded", showAddress);
})();
