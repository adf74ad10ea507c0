// Lays out a graph in columns from left to right, so that each box comes after all that it waits for.

export const BOX_WIDTH = 156;
const COLUMN_GAP = 68;
const ROW_GAP = 10;

/**
 * Each box is {height, after}, where `after` holds other boxes. Returns the size of the picture, each box's `left` and
 * `top` in reading order, and `route(from, to)`, which gives the points that a line between two boxes passes.
 */
export function layOut(boxes) {
  const columnOf = columnsOf(boxes);
  const columns = Array.from({ length: Math.max(...columnOf.values()) + 1 }, () => []);
  const slots = new Map(boxes.map((box) => [box, [{ box, height: box.height, before: [] }]]));
  for (const box of boxes) columns[columnOf.get(box)].push(slots.get(box)[0]);

  // A line that skips a column gets a slot there, so that it never runs behind a box. Lines from one box share it.
  function slotsBetween(from, to) {
    const [own, span] = [slots.get(from), Math.max(1, columnOf.get(to) - columnOf.get(from))];
    while (own.length < span) {
      own.push({ height: 0, before: [own.at(-1)] });
      columns[columnOf.get(from) + own.length - 1].push(own.at(-1));
    }
    return own.slice(0, span);
  }

  for (const box of boxes) slots.get(box)[0].before = box.after.map((from) => slotsBetween(from, box).at(-1));
  const heightOf = (column) => column.reduce((total, slot) => total + slot.height + ROW_GAP, -ROW_GAP);
  const height = Math.max(...columns.map(heightOf));
  columns.forEach((column, index) => {
    // Standing level with what leads to it keeps lines from crossing.
    const level = ({ before }) => before.reduce((total, { y = 0 }) => total + y / before.length, 0) || height;
    let top = (height - heightOf(column)) / 2;
    for (const slot of column.sort((one, other) => level(one) - level(other))) {
      Object.assign(slot, { left: index * (BOX_WIDTH + COLUMN_GAP), top, y: top + slot.height / 2 });
      top += slot.height + ROW_GAP;
    }
  });

  function route(from, to) {
    const ends = [...slotsBetween(from, to), slots.get(to)[0]].flatMap(({ left, y }) => [
      [left, y],
      [left + BOX_WIDTH, y],
    ]);
    return ends.slice(1, -1);
  }

  const width = columns.length * (BOX_WIDTH + COLUMN_GAP) - COLUMN_GAP;
  return { width, height, placed: columns.flat().filter((slot) => slot.box), route };
}

function columnsOf(boxes) {
  const columns = new Map();

  function column(box) {
    if (!columns.has(box)) {
      // Setting it first ends a cycle, which folding elements into their array can make.
      columns.set(box, 0);
      columns.set(box, Math.max(-1, ...box.after.map(column)) + 1);
    }
    return columns.get(box);
  }

  boxes.forEach(column);
  // A box that waits for nothing moves up to the first that waits for it, which shortens its lines.
  for (const box of boxes.filter((each) => !each.after.length)) {
    const next = boxes.filter((each) => each.after.includes(box));
    if (next.length) columns.set(box, Math.min(...next.map(column)) - 1);
  }
  return columns;
}
