// Turns the pages of a list. The address keeps the cursors, so that the reader can go back.

import { here } from "../address.js";
import { h } from "../dom.js";
import { button } from "./layout.js";

/** Returns the cursors at which the pages after the first began. */
export const pageCursors = () => here().query.pages?.split(".") ?? [];

export function pager(view, { pages, next }, { order, back, on }) {
  if (!next && !pages.length) return null;

  function turnTo(cursors) {
    view.changeQuery({ pages: cursors.join(".") });
    view.reload();
    scrollTo(0, 0);
  }

  return h(
    "footer",
    h("span.muted", `Page ${pages.length + 1}, ${order}`),
    button(back, () => turnTo(pages.slice(0, -1)), pages.length > 0),
    button(on, () => turnTo([...pages, next]), Boolean(next)),
  );
}
