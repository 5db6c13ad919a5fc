// The submit form: shows the chosen type's fields, fills in presets, and asks for previews.
(() => {
  const presets = JSON.parse(document.getElementById("presets").textContent);
  const form = () => document.getElementById("submit-form");
  const field = (name) => form().elements[name];
  const repoHelp = () => document.getElementById("id_model_repo_helptext");
  const hubWording = [field("model_repo").labels[0].textContent, repoHelp().textContent];
  // These name a download, so half-typed values are not looked up.
  const sources = ["model_repo", "revision", "hf_auth_token"];
  let previewTimer;

  function showFieldsOfType() {
    const type = field("submission_type").value;
    for (const part of document.querySelectorAll("[data-types]")) {
      part.hidden = !part.dataset.types.split(" ").includes(type);
    }
    [field("model_repo").labels[0].textContent, repoHelp().textContent] = form()
      .dataset.hostedTypes.split(" ")
      .includes(type)
      ? hubWording
      : ["Name", "The submission's id is made from it."];
    const fault = form().querySelector('a[href="#id_model_repo"]');
    if (fault) fault.textContent = field("model_repo").labels[0].textContent;
  }

  function showTemplates() {
    const formatter = field("formatter").value;
    document.getElementById("templates").hidden = !formatter;
    for (const [name, value] of Object.entries(presets[formatter] ?? {})) {
      field(name)[typeof value === "boolean" ? "checked" : "value"] = value;
    }
  }

  function requestPreview(delay) {
    clearTimeout(previewTimer);
    if (document.getElementById("preview-card").hidden) return;
    previewTimer = setTimeout(() => htmx.trigger("#preview", "draft-changed"), delay);
  }

  function setUp() {
    showFieldsOfType();
    showTemplates();
    for (const faults of form().querySelectorAll("details .errorlist")) {
      faults.closest("details").open = true;
    }
    requestPreview(0);
  }

  document.addEventListener("input", ({ target: { name } }) => {
    if (name === "submission_type") showFieldsOfType();
    if (name === "formatter") showTemplates();
    if (name.startsWith("formatter.")) field("formatter").value = "custom";
    if (/^(submission_type|system_prompt|formatter|endpoint\.api$|generation_params)/.test(name)) {
      requestPreview(400);
    }
  });
  document.addEventListener("change", ({ target }) => {
    if (sources.includes(target.name)) requestPreview(0);
  });
  document.addEventListener("htmx:afterSettle", ({ target }) => {
    if (target.id === "submit-form") setUp();
  });
  document.addEventListener("DOMContentLoaded", setUp);
})();
