// A layered layout of one connected graph, from left to right, by d3-dag's Sugiyama method.

import { coordGreedy, decrossDfs, decrossTwoLayer, type Graph, graph, sugiyama, twolayerAgg } from "d3-dag";

export interface Size {
  width: number;
  height: number;
}

export type Point = [x: number, y: number];

export interface Item extends Size {
  /** The indexes of the items that it depends on. */
  needs: number[];
}

export interface Layered extends Size {
  /** Each item's top left corner. */
  corners: Point[];
  edges: { from: number; to: number; points: Point[] }[];
}

const [RANK_GAP, ROW_GAP, BAND_GAP] = [48, 14, 44];
// The cost of a layout is its items, plus a point for each rank that an edge crosses. Up to these costs, d3-dag's
// exact placing, and then its reduction of crossings, take a fraction of a second.
const [MOST_FOR_EXACT, MOST_FOR_DECROSSING] = [90, 3000];
// Past this cost, the longest edges are drawn directly and not led around the items.
const MOST_COST = 7000;

/** The indexes, each after those it needs. During an update, old and new needs can form a cycle, which is cut here. */
function sortedAndAcyclic(items: Item[]): number[] {
  const users = items.map((): number[] => []);
  items.forEach(({ needs }, index) => needs.forEach((from) => users[from].push(index)));
  const waiting = items.map(({ needs }) => needs.length);
  const order = new Set([...items.keys()].filter((index) => !waiting[index]));
  for (const index of order) for (const user of users[index]) if (!--waiting[user]) order.add(user);
  for (const [index, item] of items.entries()) {
    if (order.has(index)) continue;
    item.needs = item.needs.filter((from) => order.has(from));
    order.add(index);
  }
  return [...order];
}

/** Removes the edges that a longer chain already implies, since they only add clutter. */
function dropImplied(items: Item[], order: number[]): void {
  const before = items.map(() => 0n); // a bit for each item that comes before this one
  for (const index of order) {
    const implied = items[index].needs.reduce((all, from) => all | before[from], 0n);
    items[index].needs = items[index].needs.filter((from) => !((implied >> BigInt(from)) & 1n));
    before[index] = items[index].needs.reduce((all, from) => all | (1n << BigInt(from)), implied);
  }
}

/** An item goes just after what it needs, or just before its users if they are more, which keeps edges short. */
function ranksOf(items: Item[], order: number[]): number[] {
  const ranks = items.map(() => 0);
  for (const index of order) {
    ranks[index] = items[index].needs.reduce((most, from) => Math.max(most, ranks[from] + 1), 0);
  }
  const users = items.map(() => ({ count: 0, earliest: Infinity }));
  for (const index of order.toReversed()) {
    if (users[index].count > items[index].needs.length) ranks[index] = users[index].earliest - 1;
    for (const from of items[index].needs) {
      users[from] = { count: users[from].count + 1, earliest: Math.min(users[from].earliest, ranks[index]) };
    }
  }
  return ranks;
}

function operatorFor(items: Item[], ranks: number[], cost: number) {
  const last = ranks.reduce((most, rank) => Math.max(most, rank));
  // d3-dag lays out from top to bottom, so its x is our y.
  const size = ({ data }: { data: number }) => [items[data].height, 1] as const;
  const exact = sugiyama().nodeSize(size).gap([ROW_GAP, 1]).layering((laid: Graph<number, unknown>) => {
    for (const node of laid.nodes()) node.y = ranks[node.data];
    return last;
  });
  if (cost <= MOST_FOR_EXACT) return exact;
  const sweep = decrossTwoLayer().passes(2).inits([decrossDfs()]).order(twolayerAgg());
  return cost <= MOST_FOR_DECROSSING
    ? exact.decross(sweep).coord(coordGreedy())
    : exact.decross(decrossDfs()).coord(coordGreedy());
}

/** The left edge of each rank, and how far it is moved down. A long, thin graph wraps like a line of text. */
function columnsOf(widths: number[], height: number, aspect: number, canCutBefore: (rank: number) => boolean): Point[] {
  const length = widths.reduce((sum, width) => sum + width + RANK_GAP, 0);
  const longest = Math.max(Math.sqrt(length * (height + BAND_GAP) * aspect), 1400);
  let [x, y] = [0, 0];
  return widths.map((width, rank) => {
    if (length > 1.5 * longest && x + width > longest && canCutBefore(rank)) [x, y] = [0, y + height + BAND_GAP];
    x += width + RANK_GAP;
    return [x - width - RANK_GAP, y];
  });
}

/** `aspect` is the width over the height that the result should have, if it can wrap. `items` are changed. */
export function layered(items: Item[], aspect: number): Layered {
  const order = sortedAndAcyclic(items);
  dropImplied(items, order);
  const ranks = ranksOf(items, order);
  const edges = items.flatMap(({ needs }, to) => needs.map((from) => ({ from, to, span: ranks[to] - ranks[from] })));

  const laid = graph<number, undefined>();
  const nodes = items.map((_, index) => laid.node(index));
  let cost = items.length;
  const links = edges.sort((a, b) => a.span - b.span).map(({ from, to, span }) => {
    if (span > 1 && cost + span > MOST_COST) return null;
    cost += span - 1;
    return laid.link(nodes[from], nodes[to], undefined);
  });
  const { width: height } = operatorFor(items, ranks, cost)(laid);

  const widths: number[] = [];
  items.forEach(({ width }, index) => widths[ranks[index]] = Math.max(widths[ranks[index]] ?? 0, width));
  const isNarrow = (rank: number) =>
    edges.filter(({ from, to }) => ranks[from] < rank && rank <= ranks[to]).length <= 3;
  const columns = columnsOf(Array.from(widths, (width) => width ?? 0), height, aspect, isNarrow);

  const corners = items.map((item, index): Point => {
    const [x, y] = columns[ranks[index]];
    return [x, y + nodes[index].x - item.height / 2];
  });

  /** Pairs of points: an edge runs level from the first of a pair to the second, and curves to the next pair. */
  function route({ from, to, span }: typeof edges[0], index: number): Point[] {
    const bends = links[index]?.points.slice(1, -1).map(([across], step) => [ranks[from] + step + 1, across]) ?? [];
    const stops = [[ranks[from], nodes[from].x], ...(bends.length === span - 1 ? bends : []), [ranks[to], nodes[to].x]];
    return stops.flatMap(([rank, across], step): Point[] => {
      const [[left, top], width] = [columns[rank], widths[rank] ?? 0];
      const run: Point[] = [[left + (step ? 0 : items[from].width), top + across], [
        left + (rank === ranks[to] ? 0 : width),
        top + across,
      ]];
      const [lastLeft, lastTop] = columns[stops[Math.max(step - 1, 0)][0]];
      const lane = top - BAND_GAP / 2;
      return lastTop === top ? run : [[lastLeft + (widths[stops[step - 1][0]] ?? 0), lane], [left, lane], ...run];
    });
  }

  return {
    corners,
    edges: edges.map((edge, index) => ({ from: edge.from, to: edge.to, points: route(edge, index) })),
    width: columns.reduce((most, [x], rank) => Math.max(most, x + (widths[rank] ?? 0)), 0),
    height: columns.at(-1)![1] + height,
  };
}
