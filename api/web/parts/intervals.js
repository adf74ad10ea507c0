// A workload's events, read as stretches of time: what each variant held, and how the workload stood.

const OPENS = { QuotaReserved: "QuotaReserved", Admitted: "Admitted", Evicting: "Evicting" };
const CLOSES = new Set(["QuotaReleased", "Evicted", "Finished"]);

/** The workload's own stretches, and each variant's with its check reports. A stretch is {state, from, to, ending}. */
export function readHoldings(workload, events, end) {
  const lanes = new Map(workload.variants.map(({ name }) => [name, { stretches: [], reports: [] }]));
  const overall = [];
  let active = true;
  // The oldest events may be gone, and then nothing can be said until one tells how the workload stands.
  let isKnown = false;
  for (const event of events) {
    const time = Date.parse(event.time);
    if (event.variant) {
      if (!lanes.has(event.variant)) lanes.set(event.variant, { stretches: [], reports: [] });
      const { stretches, reports } = lanes.get(event.variant);
      if (event.type === "CheckReported") reports.push({ ...event, time });
      else if (CLOSES.has(event.type)) move(stretches, null, time, event);
      else if (OPENS[event.type]) move(stretches, OPENS[event.type], time);
    }
    if (event.type === "Deactivated" || event.type === "Activated") active = event.type === "Activated";
    const held = [...lanes.values()].map(({ stretches }) => open(stretches)?.state);
    const holding = ["Evicting", "Admitted", "QuotaReserved"].find((state) => held.includes(state));
    isKnown ||= event.type === "Submitted" || Boolean(holding) || event.type === "Evicted";
    if (isKnown) move(overall, event.type === "Finished" ? null : (holding ?? (active ? "Pending" : "Inactive")), time);
  }
  for (const stretches of [overall, ...[...lanes.values()].map((lane) => lane.stretches)]) move(stretches, null, end);
  return { overall: overall.filter(({ from, to }) => to > from), lanes };
}

const open = (stretches) => (stretches.at(-1)?.to === undefined ? stretches.at(-1) : undefined);

function move(stretches, state, time, ending) {
  const current = open(stretches);
  if (current?.state === state) return;
  if (current) Object.assign(current, { to: Math.max(time, current.from), ending });
  if (state) stretches.push({ state, from: time });
}
