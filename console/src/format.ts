// Turning values into words.

export const MASK = "******";

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Every page counts by this rule: a nested stack or a group that holds resources is not itself one. */
export function countedWithHolders(all: unknown[], resources: unknown[]): string {
  const holders = all.length - resources.length;
  return counted(resources.length, "resource") + (holders ? `, with ${counted(holders, "nested stack")}` : "");
}

export const sentence = (text: string): string =>
  text.charAt(0).toUpperCase() + text.slice(1).toLowerCase().replaceAll("_", " ");

export const asText = (value: unknown): string =>
  typeof value === "string" ? value : JSON.stringify(value ?? null, null, 2);

export const byName = new Intl.Collator("en", { numeric: true }).compare;

export const baseName = (path: string): string => path.slice(path.lastIndexOf("/") + 1);

/** An operation's action as a noun, such as "an update". */
export function anOperation(action: string): string {
  const nouns: Record<string, string> = { CREATE: "creation", DELETE: "deletion", ADOPT: "adoption" };
  const noun = nouns[action] ?? action.toLowerCase();
  return `${/^[aeiou]/.test(noun) ? "an" : "a"} ${noun}`;
}

export function duration(seconds: number): string {
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

// Every time on a page is in the viewer's own zone.
const DAY_AND_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
export const moment = (time: string | number): string => DAY_AND_TIME.format(new Date(time));
export const timeOfDay = (time: number): string => TIME.format(time);
