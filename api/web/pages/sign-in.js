// The page that asks for a token.

import { h } from "../dom.js";
import { signIn } from "../session.js";

export function signInPage(refusal) {
  function onsubmit(event) {
    event.preventDefault();
    signIn(event.target.elements.token.value.trim());
  }

  return h(
    "form.panel.sign-in",
    { onsubmit },
    h("h1", "Sign in"),
    h(
      "label",
      "Token",
      h("input", { name: "token", type: "password", required: true, autocomplete: "current-password" }),
    ),
    refusal && h("p.notice.bad", { role: "alert" }, refusal),
    h("button.primary", "Sign in"),
    h(
      "p.muted",
      "Where ",
      h("code", "queueing up"),
      " runs, ",
      h("code", "queueing env"),
      " prints the token. ",
      "Elsewhere, ask whoever runs the service for one of your own.",
    ),
  );
}
