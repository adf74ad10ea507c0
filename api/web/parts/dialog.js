// Modal dialogs. In a confirmation the button that goes back has the focus, so a stray Enter does no harm.

import { h } from "../dom.js";

/** Asks for confirmation. Each choice is {value, text, destructive}. Resolves to the chosen value, or to "". */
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

/** Opens a dialog, which is removed from the page when it closes. */
export function show(title, ...content) {
  const dialog = h("dialog", { "aria-label": title }, h("h2", title), content);
  document.body.append(dialog);
  dialog.showModal();
  dialog.addEventListener("close", () => dialog.remove());
  return dialog;
}
