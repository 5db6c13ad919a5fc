const reference = document.getElementById("reference");
const darkScheme = matchMedia("(prefers-color-scheme: dark)");

function followScheme() {
  document.documentElement.classList.toggle("dark-mode", darkScheme.matches);
}

darkScheme.addEventListener("change", followScheme);
followScheme();

SwaggerUIBundle({
  domNode: reference,
  url: reference.dataset.schema,
  deepLinking: true,
  defaultModelsExpandDepth: -1,
  // The default sends the schema's address to an outside validator.
  validatorUrl: null,
  // The page has its own heading.
  plugins: [() => ({ components: { InfoContainer: () => null } })],
});
