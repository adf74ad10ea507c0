// Draws a table that shows its first rows, and more of them on request.

import { h } from "../dom.js";
import { counted, number } from "../format.js";
import { button, table } from "./layout.js";

const FIRST_ROWS = 10;

/** Returns a function like `table`, which remembers how many rows are shown. `noun` says what a row is. */
export function longTable(view, noun) {
  let limit = FIRST_ROWS;

  function showMore() {
    limit *= 5;
    view.redraw();
  }

  return (columns, rows, keyOf) => [
    table(columns, rows.slice(0, limit), keyOf),
    rows.length > FIRST_ROWS &&
      h(
        "footer",
        h("span.muted", `${number(Math.min(limit, rows.length))} of ${counted(rows.length, noun)}`),
        button("Show more", showMore, rows.length > limit),
      ),
  ];
}
