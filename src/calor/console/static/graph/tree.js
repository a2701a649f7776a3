// The graph report as a tree of nested stacks, and which of them are unfolded.

import { byName, toneOf } from "../format.js";

// Nested stacks start unfolded as long as no more than this many nodes are shown.
const MOST_AT_FIRST = 24;

export class Tree {
  root = { address: "", children: [], isOpen: true, depth: 0 };
  #nodes = new Map();
  #chosen = new Map(); // address: whether the user unfolded it

  load(given) {
    this.#nodes = new Map(given.map((node) => [node.address, { ...node, children: [], users: [] }]));
    this.root.children = [];
    for (const node of [...this.#nodes.values()].sort((a, b) => byName(a.name, b.name))) {
      node.holder = this.#nodes.get(node.parent) ?? this.root;
      node.holder.children.push(node);
    }
    for (const node of this.#nodes.values()) {
      node.needs = node.needs.map((address) => this.#nodes.get(address)).filter((each) => each?.holder === node.holder);
      for (const needed of node.needs) needed.users.push(node);
    }
    tally(this.root);
    this.#fold();
  }

  find(address) {
    return this.#nodes.get(address);
  }

  search(text) {
    const wanted = text.trim().toLowerCase();
    const fits = (node) => [node.address, node.type, node.physical_id].some((each) => each?.toLowerCase().includes(wanted));
    const isExact = (node) => node.address.toLowerCase() === wanted;
    return wanted ? [...this.#nodes.values()].filter(fits).sort((a, b) => isExact(b) - isExact(a)) : [];
  }

  /** The nodes that are drawn, each before its children. */
  visible(holder = this.root) {
    return holder.isOpen ? holder.children.flatMap((node) => [node, ...this.visible(node)]) : [];
  }

  setOpen(nodes, isOpen) {
    // Fix every stack's current state first, or folding one would make room for another to unfold by itself.
    for (const node of this.holders()) this.#chosen.set(node.address, node.isOpen);
    for (const node of nodes) this.#chosen.set(node.address, isOpen);
    this.#fold();
  }

  holders() {
    return [...this.#nodes.values()].filter((node) => node.children.length);
  }

  /** Unfolds the stacks around a node, and returns whether any was folded. */
  reveal(node) {
    const folded = [];
    for (let holder = node.holder; holder; holder = holder.holder) if (!holder.isOpen) folded.push(holder);
    if (folded.length) this.setOpen(folded, true);
    return folded.length > 0;
  }

  #fold() {
    for (const node of this.#nodes.values()) node.isOpen = false;
    let shown = this.root.children.length;
    const queue = [...this.root.children];
    for (const node of queue) {
      const size = node.children.length;
      node.isOpen = size > 0 && (this.#chosen.get(node.address) ?? (shown + size <= MOST_AT_FIRST || shown === 1));
      if (!node.isOpen) continue;
      shown += size;
      for (const child of node.children) queue.push(child);
    }
  }
}

/** Counts the resources inside each nested stack, by tone (see `toneOf`). */
function tally(holder) {
  holder.inside = { good: 0, busy: 0, failed: 0, idle: 0 };
  holder.total = 0;
  for (const node of holder.children) {
    Object.assign(node, { depth: holder.depth + 1, tone: toneOf(node.status) });
    tally(node);
    if (!node.total) holder.inside[node.tone] += 1;
    for (const tone in node.inside) holder.inside[tone] += node.inside[tone];
    holder.total += node.total || 1;
  }
}
