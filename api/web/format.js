// Formats numbers, amounts and times for people to read.

import { now } from "./api.js";

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const TIME_UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["min", 60],
  ["s", 1],
];
const plain = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const brief = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const dayAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

export const number = (value) => (value < 1 ? plain : brief).format(value);
export const compact = (value) => (value < 1 ? plain : short).format(value);
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (fraction) => `${Math.round(100 * fraction)}%`;

const isBytes = (resource) => /^(memory|ephemeral-storage|storage|hugepages-.*)$/.test(resource);

/** Shortens "nvidia.com/gpu" to "gpu". */
export const shortName = (resource) => resource.split("/").pop();

/** Devices come first, because they are what is scarce. */
export function byScarcity(one, other) {
  const rank = (resource) => (resource.includes("/") ? 0 : ({ cpu: 1, memory: 2 }[resource] ?? 3));
  return rank(one) - rank(other) || one.localeCompare(other);
}

/** Returns the unit in which amounts of about this size read best. */
export function unitFor(resource, largest) {
  if (!isBytes(resource)) return { size: 1, symbol: "", name: resource === "cpu" ? "cores" : shortName(resource) };
  const power = Math.min(Math.floor(Math.log2(Math.max(largest, 1)) / 10), BYTE_UNITS.length - 1);
  return { size: 1024 ** power, symbol: ` ${BYTE_UNITS[power]}`, name: BYTE_UNITS[power] };
}

/** Formats one amount, or several in one unit: "12 / 64 GiB". Sizes that are far apart each get their own. */
export function amounts(resource, ...values) {
  const { size, symbol } = unitFor(resource, Math.max(...values));
  if (size > 1 && values.some((value) => value > 0 && value < size / 10)) {
    return values.map((value) => amounts(resource, value)).join(" / ");
  }
  const write = (value) => (symbol && value < 1000 ? rounded.format(value) : number(value));
  return values.map((value) => write(value / size)).join(" / ") + symbol;
}

/** Formats a duration in its two largest units. */
export function duration(seconds) {
  if (seconds < 10) return `${(seconds < 0.1 ? plain : brief).format(Math.max(0, seconds))} s`;
  const whole = Math.round(seconds);
  const index = TIME_UNITS.findIndex(([, size]) => whole >= size);
  const [[unit, size], [minorUnit, minorSize] = []] = TIME_UNITS.slice(index);
  const minor = minorSize && Math.floor((whole % size) / minorSize);
  return `${Math.floor(whole / size)} ${unit}${minor ? ` ${minor} ${minorUnit}` : ""}`;
}

export const age = (time) => duration(Math.floor((now() - Date.parse(time)) / 1000));
export function until(time) {
  const seconds = Math.ceil((Date.parse(time) - now()) / 1000);
  return seconds > 0 ? `in ${duration(seconds)}` : "now";
}
export const moment = (time) => dayAndTime.format(new Date(time));
/** Rewrites the UTC times in a server's message in the reader's time zone, like the rest of the page. */
export const inLocalTime = (text) => text.replace(/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ/g, moment);
export const clock = (time) => new Date(time).toLocaleTimeString(undefined, { hourCycle: "h23" });

const PHRASES = {
  InClusterQueue: "Preempted within its queue",
  InCohortReclamation: "Quota reclaimed",
  InCohortReclaimWhileBorrowing: "Preempted by a borrower",
  InCohortFairSharing: "Preempted for fair sharing",
  Reservation: "Has the reservation",
  BehindReservation: "Behind a reservation",
  WaitingForDependency: "Waiting for a dependency",
  MaxParallel: "Its array's limit",
  Rerun: "Run again",
  AntiAffinity: "Anti-affinity",
  AntiAffinityViolated: "Anti-affinity violated",
  LocalQueuesStopped: "LocalQueues stopped",
  OOMKilled: "Out of memory",
  BelowMinAvailability: "Below minimum availability",
};

/** Turns "LostRace" into "Lost race". */
export const words = (name) =>
  PHRASES[name] ?? name.replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
