// Says that a file is too large before it is sent, and that a sound one is on its way.
document.addEventListener("change", ({ target }) => {
  const limit = Number(target.dataset.maxBytes);
  if (!limit) return;
  const isTooLarge = target.files[0]?.size > limit;
  target.setCustomValidity(isTooLarge ? `The limit is ${limit / 2 ** 20} MiB.` : "");
  target.reportValidity();
});

document.addEventListener("submit", ({ target }) => {
  const status = target.querySelector("[data-upload-status]");
  if (status) status.textContent = "Uploading. Keep this page open.";
});
