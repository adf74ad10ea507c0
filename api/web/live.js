// Refreshes a page when something changes. Events only trigger a reload, so a flood of them costs the same as one.

import { get, Problem } from "./api.js";

const LEAST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 30_000;
const LONGEST_RETRY_MS = 8000;
// Changes of configuration make no event, so the page is also reloaded this often.
const QUIET_SECONDS = 5;

/** Calls `refresh` after every change until the signal aborts, and `report` with each outage, or null once it ends. */
export async function keepFresh(refresh, report, signal) {
  let failures = 0;
  while (!signal.aborted) {
    try {
      // The cursor is read first, so that no change is missed between the reload and the wait.
      const { cursor } = await unlessRefused(get("events", { after: "now" }, signal));
      const began = performance.now();
      await refresh();
      if (signal.aborted) return;
      failures = 0;
      report(null);
      // A slow reload lengthens the pause, which spares a busy service.
      await pause(Math.min(Math.max(LEAST_PAUSE_MS, 4 * (performance.now() - began)), LONGEST_PAUSE_MS), signal);
      const query = { after: cursor, wait: QUIET_SECONDS, limit: 1 };
      const events = cursor && (await unlessRefused(get("events", query, signal)));
      if (!events?.cursor) await pause(QUIET_SECONDS * 1000, signal);
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof Problem)) reportError(error);
      report(error);
      await pause(Math.min(500 * 2 ** failures++, LONGEST_RETRY_MS), signal);
    }
    await untilVisible(signal);
  }
}

/** A token that may not read the feed still gets its page, only less promptly. */
async function unlessRefused(request) {
  try {
    return await request;
  } catch (error) {
    if (error.isOutage) throw error;
    return {};
  }
}

const next = (target, type, signal) =>
  new Promise((done) => target.addEventListener(type, done, { once: true, signal }));

export const pause = (milliseconds, signal) => next(AbortSignal.timeout(milliseconds), "abort", signal);

export const untilVisible = (signal) => document.hidden && next(document, "visibilitychange", signal);
