// Asks for the key that the server demands.

import { session } from "./api.js";
import { h } from "./dom.js";
import { notice } from "./parts.js";

export function signIn(problem, onKey) {
  const input = h("input", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*", autocomplete: "off", title: "One word, as palate key add printed it" });
  function submit(event) {
    event.preventDefault();
    session.signIn(input.value.trim());
    onKey();
  }
  queueMicrotask(() => input.focus());
  return h("form.panel.sign-in.stack", { onsubmit: submit },
    h("h1", "Sign in"),
    h("p.muted", "This server needs a key with the admin scope, which stays in this tab. Make one with ", h("code", "palate key add NAME --scope admin"), "."),
    !isSecureContext && notice("this page came over plain HTTP, so the network can read your key", "warn"),
    problem && notice(problem),
    h("label.field", h("span", "API key"), input),
    h("button.primary", "Open the console"));
}
