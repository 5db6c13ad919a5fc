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
  defaultModelsExpandDepth: -1,
  // It draws a long list only where it is in view, so the browser's own search misses routes.
  filter: true,
  // The default sends the schema's address to an outside validator.
  validatorUrl: null,
  // The page has its own heading, and a link inside a button is lost to screen readers.
  plugins: [
    ({ React }) => ({
      components: {
        InfoContainer: () => null,
        DeepLink: ({ text }) => React.createElement("span", null, text),
      },
    }),
  ],
});
