// Turns a tree into a bounded number of rows. Which branches are open, and how many rows show, outlasts a visit to one.

import { h } from "../dom.js";
import { number } from "../format.js";
import { recall, remember } from "../place.js";
import { button } from "./layout.js";

export const ROWS_AT_A_TIME = 50;

const state = () => recall("outline") ?? { toggled: new Map(), limit: ROWS_AT_A_TIME };

export const resetOutline = () => remember({ outline: null });

/**
 * Returns the `rows` to draw, each with its `entry`, `depth`, `open` and `toggle`, and a `footer` that shows more.
 * A branch has `children` and a unique `path`. `startsOpen(branch, depth, isOnly)` holds until it is toggled.
 */
export function outline(view, roots, startsOpen) {
  const { toggled, limit } = state();

  function change(changes) {
    remember({ outline: { ...state(), ...changes } });
    view.redraw();
  }

  function* flatten(entries, depth) {
    for (const entry of entries) {
      const open = Boolean(
        entry.children && (toggled.get(entry.path) ?? startsOpen(entry, depth, entries.length === 1)),
      );
      yield { entry, depth, open, toggle: () => change({ toggled: new Map(toggled).set(entry.path, !open) }) };
      if (open) yield* flatten(entry.children, depth + 1);
    }
  }

  const all = [...flatten(roots, 0)];
  const rows = all.slice(0, limit);
  const footer =
    all.length > ROWS_AT_A_TIME &&
    h(
      "footer",
      h("span.muted", `${number(rows.length)} of ${number(all.length)} rows`),
      button("Show more", () => change({ limit: limit + ROWS_AT_A_TIME }), all.length > limit),
    );
  return { rows, footer };
}

/** Sorts every level by a figure of its entries, the largest first. Ties keep their order. */
export const ranked = (entries, figureOf) =>
  entries
    .map((entry) => [
      figureOf(entry),
      entry.children ? { ...entry, children: ranked(entry.children, figureOf) } : entry,
    ])
    .sort(([one], [other]) => other - one)
    .map(([, entry]) => entry);
