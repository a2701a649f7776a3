// Laying out the tree. A resource depends only on its siblings, so each nested stack is laid out alone, and is then one
// box in its parent. Each connected part gets a layered layout, which parts of the same shape share.

import { type Layered, layered, type Point, type Size } from "./layered.ts";
import type { Holder, Node } from "./tree.ts";

export const NODE = { width: 196, height: 46 };
const [PAD, GAP] = [12, 14];
// This many resources with the same neighbours form a grid with shared edges, and not a column too tall to read.
const FEWEST_IN_A_GRID = 9;

export interface Box extends Size {
  x: number;
  y: number;
}

export interface Edge {
  /** The addresses at both its ends. */
  ends: string[];
  points: Point[];
}

export interface Layout extends Size {
  boxes: Map<string, Box>;
  edges: Edge[];
  grids: Box[];
}

/** Something of a known size that can be put anywhere. */
interface Block extends Size {
  put(x: number, y: number, into: Layout): void;
}

/** Puts blocks in rows, of the width at which the whole is drawn largest in a window of the given proportions. */
function shelved(blocks: Block[], aspect: number): Block {
  function inRows(widest: number) {
    let [x, y, width, height] = [0, 0, 0, 0];
    const corners = blocks.map((block): Point => {
      if (x && x + block.width > widest) [x, y] = [0, height + GAP];
      [width, height] = [Math.max(width, x + block.width), Math.max(height, y + block.height)];
      x += block.width + GAP;
      return [x - block.width - GAP, y];
    });
    return { corners, width, height, extent: Math.max(width, height * aspect) };
  }
  const ideal = Math.sqrt(aspect * blocks.reduce((sum, { width, height }) => sum + (width + GAP) * (height + GAP), 0));
  const tries = [1.6, 1.4, 1.25, 1.1, 1, 0.85].map((factor) => inRows(factor * ideal));
  const { corners, width, height } = tries.reduce((best, each) => each.extent < best.extent ? each : best);
  return {
    width,
    height,
    put: (x, y, into) => blocks.forEach((block, at) => block.put(x + corners[at][0], y + corners[at][1], into)),
  };
}

function connected(nodes: Node[]): Node[][] {
  const seen = new Set<Node>();
  return nodes.flatMap((first) => {
    if (seen.has(first)) return [];
    const part = new Set([first]);
    for (const node of part) for (const other of [...node.needs, ...node.users]) part.add(other);
    for (const node of part) seen.add(node);
    return [[...part]];
  });
}

class Arranger {
  readonly #known = new Map<string, Layered>();

  constructor(private readonly aspect: number) {}

  contents(holder: Holder): Block {
    const parts = connected(holder.children).sort((a, b) => b.length - a.length);
    return shelved(parts.map((part) => part.length === 1 ? this.#node(part[0]) : this.#part(part)), this.aspect);
  }

  #node(node: Node): Block {
    const inner = node.isOpen ? this.contents(node) : null;
    const size = inner ? { width: inner.width + 2 * PAD, height: inner.height + NODE.height + PAD } : NODE;
    return {
      ...size,
      put(x, y, into) {
        into.boxes.set(node.address, { x, y, ...size });
        inner?.put(x + PAD, y + NODE.height, into);
      },
    };
  }

  #grid(nodes: Node[]): Block {
    const inner = shelved(nodes.map((node) => this.#node(node)), this.aspect / 2);
    const size = { width: inner.width + 2 * PAD, height: inner.height + 2 * PAD };
    return {
      ...size,
      put(x, y, into) {
        into.grids.push({ x, y, ...size });
        inner.put(x + PAD, y + PAD, into);
      },
    };
  }

  #part(nodes: Node[]): Block {
    const names = (others: Node[]) => others.map((other) => other.name).sort();
    const alike = Map.groupBy(nodes, (node) => JSON.stringify([names(node.needs), names(node.users)]));
    const groups = [...alike.values()].flatMap((each) =>
      each.length >= FEWEST_IN_A_GRID ? [each] : each.map((node) => [node])
    );
    const indexes = new Map(groups.flatMap((group, index) => group.map((node) => [node, index] as const)));
    const blocks = groups.map((group) => group.length === 1 ? this.#node(group[0]) : this.#grid(group));
    const items = blocks.map(({ width, height }, index) => (
      { width, height, needs: [...new Set(groups[index][0].needs.map((node) => indexes.get(node)!))] }
    ));
    const key = JSON.stringify(items);
    if (!this.#known.has(key)) this.#known.set(key, layered(items, this.aspect));
    const { width, height, corners, edges } = this.#known.get(key)!;
    return {
      width,
      height,
      put(x, y, into) {
        blocks.forEach((block, index) => block.put(x + corners[index][0], y + corners[index][1], into));
        for (const { from, to, points } of edges) {
          const ends = [...groups[from], ...groups[to]].map((node) => node.address);
          into.edges.push({ ends, points: points.map(([right, down]) => [x + right, y + down]) });
        }
      },
    };
  }
}

/** `aspect` is the window's width over its height. */
export function layOut(root: Holder, aspect: number): Layout {
  const { width, height, put } = new Arranger(aspect).contents(root);
  const layout = { width, height, boxes: new Map(), edges: [], grids: [] };
  put(0, 0, layout);
  return layout;
}

/** A text that differs whenever `layOut` would give another result. */
export const shapeOf = (visible: Node[]): string =>
  JSON.stringify(visible.map((node) => [node.address, node.needs.map((other) => other.name)]));
