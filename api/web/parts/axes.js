// Chooses the ticks of a chart's axes.

const MINUTE = 60_000;
const DAY = 1440 * MINUTE;
const TIME_STEPS = [5, 15, 120, 360, 2880, 10_080].map((minutes) => minutes * MINUTE);

/** Returns ticks from 0 to the first round number at or above `largest`. */
export function valueTicks(largest, leastStep) {
  const rough = Math.max((largest || 1) / 4, leastStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((each) => each * power).find((each) => each >= rough);
  return Array.from({ length: Math.ceil((largest || 1) / step) + 1 }, (_, index) => index * step);
}

/** Returns ticks at round times in the reader's time zone. */
export function timeTicks(start, end) {
  const step = TIME_STEPS.find((each) => (end - start) / each <= 5) ?? TIME_STEPS.at(-1);
  const style = step >= DAY ? { month: "short", day: "numeric" } : { timeStyle: "short", hourCycle: "h23" };
  const offset = (time) => new Date(time).getTimezoneOffset() * MINUTE;
  const ticks = [];
  for (let local = Math.ceil((start - offset(start)) / step) * step; local + offset(local) <= end; local += step) {
    const time = local + offset(local);
    ticks.push({ time, text: new Date(time).toLocaleString(undefined, style) });
  }
  return ticks;
}
