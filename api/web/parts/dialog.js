// Asking before an action. The way out has the focus, so a stray Enter does no harm.

import { h } from "../dom.js";

/** Each choice is {value, text, destructive}. Gives the value chosen, or "" if none was. */
export function ask(title, paragraphs, choices, wayOut = "Go back") {
  const option = ({ value, text, destructive }) =>
    h("button", { class: destructive ? "destructive" : "primary", onclick: () => dialog.close(value) }, text);
  const dialog = show(
    title,
    paragraphs.filter(Boolean).map((text) => h("p", text)),
    h("div.actions", h("button", { autofocus: true, onclick: () => dialog.close("") }, wayOut), choices.map(option)),
  );
  return new Promise((done) => dialog.addEventListener("close", () => done(dialog.returnValue)));
}

/** It leaves the page when it is closed. */
export function show(title, ...content) {
  const dialog = h("dialog", { "aria-label": title }, h("h2", title), content);
  document.body.append(dialog);
  dialog.showModal();
  dialog.addEventListener("close", () => dialog.remove());
  return dialog;
}
