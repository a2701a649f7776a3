// Formatting values for display.

export const MASK = "******";
export const UNKNOWN_MARK = "(known later: ";

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1).toLowerCase().replaceAll("_", " ");
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value ?? null, null, 2));
export const byName = new Intl.Collator("en", { numeric: true }).compare;
export const isBusy = (status) => status.endsWith("_IN_PROGRESS");

/** The colour class of a status: failed, busy, idle or good. */
export function toneOf(status) {
  if (/_(FAILED|INTERRUPTED)$/.test(status)) return "failed";
  if (isBusy(status)) return "busy";
  return /^(INIT|DELETE|SUSPEND)_/.test(status) ? "idle" : "good";
}

export function duration(seconds) {
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

const CLOCK = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
export const moment = (time) => CLOCK.format(new Date(time));
