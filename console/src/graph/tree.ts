// The graph report as a tree of nested stacks, and which of them are unfolded.

import type { GraphNode } from "../api/types.ts";
import { byName } from "../format.ts";
import { type Look, lookOf, type Tone } from "../status.ts";

// Nested stacks start unfolded as long as no more than this many nodes are shown.
const MOST_AT_FIRST = 24;

export interface Holder {
  children: Node[];
  isOpen: boolean;
  depth: number;
  /** The resources at any depth inside, by tone. Those that hold others are not counted. */
  inside: Record<Tone, number>;
  total: number;
}

export interface Node extends Holder, Omit<GraphNode, "needs"> {
  holder: Node | null;
  needs: Node[];
  users: Node[];
  look: Look;
}

export interface Tree {
  root: Holder;
  nodes: Map<string, Node>;
  /** The nodes that are drawn, each before its children. */
  visible: Node[];
}

/** Whether the user has unfolded a nested stack, by its address. */
export type Folding = ReadonlyMap<string, boolean>;

function emptyHolder(): Holder {
  return {
    children: [],
    isOpen: false,
    depth: 0,
    inside: { good: 0, busy: 0, warned: 0, failed: 0, idle: 0 },
    total: 0,
  };
}

function tally(holder: Holder): void {
  for (const node of holder.children) {
    node.depth = holder.depth + 1;
    tally(node);
    if (!node.children.length) holder.inside[node.look.tone] += 1;
    for (const tone in node.inside) holder.inside[tone as Tone] += node.inside[tone as Tone];
    holder.total += node.total || 1;
  }
}

function unfold(root: Holder, folding: Folding, selected: string): void {
  let shown = root.children.length;
  const queue = [...root.children];
  for (const node of queue) {
    const size = node.children.length;
    const isWanted = folding.get(node.address) ?? (shown + size <= MOST_AT_FIRST || shown === 1);
    node.isOpen = size > 0 && (isWanted || selected.startsWith(`${node.address}/`));
    if (!node.isOpen) continue;
    shown += size;
    for (const child of node.children) queue.push(child);
  }
}

const within = (holder: Holder): Node[] =>
  holder.children.flatMap((node) => node.isOpen ? [node, ...within(node)] : [node]);

/** The stacks around the `selected` address are always unfolded. */
export function treeOf(given: GraphNode[], folding: Folding, selected: string): Tree {
  const root = { ...emptyHolder(), isOpen: true };
  const nodes = new Map<string, Node>();
  for (const each of given.toSorted((a, b) => byName(a.name, b.name))) {
    nodes.set(each.address, { ...each, ...emptyHolder(), holder: null, needs: [], users: [], look: lookOf(each) });
  }
  for (const node of nodes.values()) {
    node.holder = nodes.get(node.parent) ?? null;
    (node.holder ?? root).children.push(node);
  }
  for (const { address, needs } of given) {
    const node = nodes.get(address)!;
    node.needs = needs.flatMap((other) => nodes.get(other) ?? []).filter((other) => other.holder === node.holder);
    for (const needed of node.needs) needed.users.push(node);
  }
  tally(root);
  unfold(root, folding, selected);
  return { root, nodes, visible: within(root) };
}

export function search({ nodes }: Tree, text: string): Node[] {
  const wanted = text.trim().toLowerCase();
  const fits = (node: Node) =>
    [node.address, node.type, node.physical_id].some((each) => each?.toLowerCase().includes(wanted));
  const isExact = (node: Node) => Number(node.address.toLowerCase() === wanted);
  return wanted ? [...nodes.values()].filter(fits).sort((a, b) => isExact(b) - isExact(a)) : [];
}
