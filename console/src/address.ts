// The page's address, such as `#/stacks/shop/graph/web?project=ID`. It holds all that is needed to show the same view
// to someone else.

import { signal } from "@preact/signals";

export type Query = Record<string, string | null | undefined>;

interface Address {
  steps: string[];
  query: URLSearchParams;
}

function read(): Address {
  const [, path, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s)!;
  try {
    return { steps: path ? path.split("/").map(decodeURIComponent) : [], query: new URLSearchParams(query) };
  } catch {
    return { steps: [path], query: new URLSearchParams(query) };
  }
}

export const address = signal(read());
addEventListener("hashchange", () => address.value = read());
// A link to the present address fires no event, but it should still lead back to its line in a file.
addEventListener("click", ({ target }) => {
  if ((target as Element).closest("a")?.href === location.href) address.value = read();
});

export const queryValue = (name: string): string => address.value.query.get(name) ?? "";

/** The address of a page in the current project. Empty values are left out of its query. */
export function link(steps: (string | number)[] = [], query: Query = {}): string {
  const entries = Object.entries({ project: address.peek().query.get("project"), ...query });
  const search = new URLSearchParams(entries.filter(([, value]) => value) as string[][]);
  return `#/${steps.map(encodeURIComponent).join("/")}${search.size ? `?${search}` : ""}`;
}

export function go(href: string): void {
  location.hash = href;
}

/** Changes the address without adding a step for the Back button. */
export function replaceAddress(href: string): void {
  history.replaceState(null, "", href);
  address.value = read();
}

export function amendAddress(query: Query, steps = address.peek().steps): void {
  replaceAddress(link(steps, { ...Object.fromEntries(address.peek().query), ...query }));
}
