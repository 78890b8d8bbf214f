const form = document.querySelector("form");

async function show(token) {
  const response = await fetch("openapi.json", { headers: { authorization: `Bearer ${token}` } });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.message);
  form.remove();
  const ui = window.SwaggerUIBundle({
    spec: { ...answer, servers: [{ url: new URL(".", location.href).href.slice(0, -1) }] },
    domNode: document.querySelector("main"),
    validatorUrl: null,
    onComplete: () => ui.preauthorizeApiKey("token", token),
  });
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  show(form.elements.token.value.trim()).catch((error) => {
    form.querySelector("p").textContent = error.message;
  });
});
