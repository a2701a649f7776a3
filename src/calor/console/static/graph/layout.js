// Laying out the graph. A resource depends only on its siblings, so each nested stack is laid out alone, and is then
// one box in its parent. Dagre lays out each connected part, and parts of the same shape reuse the result.

export const NODE = { width: 188, height: 46 };
const [PAD, RANK_GAP, NODE_GAP, PART_GAP] = [12, 44, 14, 14];
const ASPECT = 2;
// Dagre is slow on large graphs: seconds for 1,000 nodes. Parts past these limits get plain columns instead. So do
// parts with a rank too long to read, since columns can wrap.
const [MOST_IN_PART, MOST_IN_ALL, LONGEST_RANK, MOST_RANKS] = [200, 500, 24, 16];

const known = new Map();

/** Sets `x`, `y`, `width` and `height` of every visible node, and returns the edges and the total size. */
export function layOut(root) {
  if (known.size > 500) known.clear();
  const size = arrange(root, { left: MOST_IN_ALL, granted: new Set() });
  return { ...size, edges: settle(root, 0, 0, []) };
}

function arrange(holder, budget) {
  for (const node of holder.children) {
    const inner = node.isOpen && arrange(node, budget);
    node.width = inner ? Math.max(inner.width + 2 * PAD, NODE.width) : NODE.width;
    node.height = inner ? inner.height + NODE.height + PAD : NODE.height;
  }
  holder.parts = connected(holder.children).map((nodes) => ({ nodes, ...placed(nodes, budget) }));
  return shelve(holder.parts.sort((a, b) => b.nodes.length - a.nodes.length), PART_GAP, PART_GAP);
}

/** Turns positions relative to each part into absolute ones, and collects the edges. */
function settle(holder, left, top, edges) {
  for (const part of holder.parts) {
    const [dx, dy] = [left + part.x, top + part.y];
    part.nodes.forEach((node, index) => Object.assign(node, { x: dx + part.spots[index].x, y: dy + part.spots[index].y }));
    part.nodes.forEach((node, index) => {
      for (const [from, runs] of part.spots[index].edges) {
        edges.push({ from: part.nodes[from], to: node, runs: runs.map(([left, right, y]) => [dx + left, dx + right, dy + y]) });
      }
      if (node.isOpen) settle(node, node.x + PAD, node.y + NODE.height, edges);
    });
  }
  return edges;
}

function connected(nodes) {
  const seen = new Set();
  return nodes.flatMap((first) => {
    if (seen.has(first)) return [];
    const part = new Set([first]);
    for (const node of part) for (const other of [...node.needs, ...node.users]) part.add(other);
    for (const node of part) seen.add(node);
    return [[...part]];
  });
}

function placed(nodes, budget) {
  const indexes = new Map(nodes.map((node, index) => [node, index]));
  const shape = nodes.map(({ width, height, needs }) => ({ width, height, needs: needs.map((each) => indexes.get(each)) }));
  const ranks = ranked(shape);
  if (nodes.length <= MOST_IN_PART) dropImplied(shape, ranks);
  const cost = shape.reduce((sum, node) => node.needs.reduce((more, from) => more + Math.abs(node.rank - shape[from].rank), sum + 1), 0);
  const isReadable = ranks.length <= MOST_RANKS && ranks.every((rank) => rank.length <= LONGEST_RANK);
  if (nodes.length === 1 || cost > MOST_IN_PART || !isReadable) return inColumns(shape, ranks);
  const key = JSON.stringify(shape);
  if (!budget.granted.has(key)) {
    if (cost > budget.left) return inColumns(shape, ranks);
    budget.left -= cost;
    budget.granted.add(key);
  }
  if (!known.has(key)) known.set(key, byDagre(shape));
  return known.get(key);
}

/** The nodes' indexes, by the length of the longest chain that leads to each. */
function ranked(shape) {
  const users = shape.map(() => []);
  const waiting = shape.map((node) => node.needs.length);
  shape.forEach((node, index) => node.needs.forEach((from) => users[from].push(index)));
  const ranks = [];
  let rank = [...shape.keys()].filter((index) => !waiting[index]);
  for (; rank.length; rank = rank.flatMap((from) => users[from].filter((index) => !--waiting[index]))) ranks.push(rank);
  // During an update, old and new dependencies together can form a cycle.
  const stuck = [...shape.keys()].filter((index) => waiting[index]);
  if (stuck.length) ranks.push(stuck);
  ranks.forEach((members, number) => members.forEach((index) => (shape[index].rank = number)));
  return ranks;
}

/** Removes the edges that a longer chain already implies, since they only add clutter. */
function dropImplied(shape, ranks) {
  const before = shape.map(() => new Set());
  for (const index of ranks.flat()) {
    const { needs } = shape[index];
    const implied = new Set(needs.flatMap((from) => [...before[from]]));
    shape[index].needs = needs.filter((from) => !implied.has(from));
    before[index] = new Set([...implied, ...needs]);
  }
}

/**
 * Lays out a part with Dagre. Each edge is a list of horizontal runs, `[left, right, y]`, one for each rank that it
 * leaves or crosses.
 */
function byDagre(shape) {
  const graph = new dagre.graphlib.Graph().setGraph({ rankdir: "LR", ranksep: RANK_GAP, nodesep: NODE_GAP, edgesep: 8 });
  shape.forEach(({ width, height }, index) => graph.setNode(`n${index}`, { width, height }));
  shape.forEach((node, index) => node.needs.forEach((from) => graph.setEdge(`n${from}`, `n${index}`, {})));
  dagre.layout(graph);
  const middles = shape.map((_, index) => graph.node(`n${index}`));
  const widths = new Map(); // the width of each rank, by the x of its centre
  for (const { x, width } of middles) widths.set(x, Math.max(width, widths.get(x) ?? 0));
  const run = ({ x, y }) => [x - widths.get(x) / 2, x + widths.get(x) / 2, y];
  const spots = shape.map((node, index) => {
    const passed = (from) => graph.edge(`n${from}`, `n${index}`).points.slice(1, -1).filter(({ x }) => widths.has(x));
    const edges = node.needs.map((from) => [from, [middles[from], ...passed(from)].map(run)]);
    return { x: run(middles[index])[0], y: middles[index].y - node.height / 2, edges };
  });
  const lowest = Math.max(...spots.flatMap((spot) => spot.edges.flatMap(([, runs]) => runs.map(([, , y]) => y))));
  return { spots, width: graph.graph().width, height: Math.max(graph.graph().height, lowest) };
}

function inColumns(shape, ranks) {
  const tallest = Math.sqrt(area(shape, RANK_GAP, NODE_GAP) / ASPECT);
  const columns = [];
  for (const rank of ranks) {
    let column = null;
    for (const index of rank) {
      if (!column || column.height > tallest) columns.push((column = { members: [], width: 0, height: -NODE_GAP }));
      column.members.push([index, column.height + NODE_GAP]);
      column.height += NODE_GAP + shape[index].height;
      column.width = Math.max(column.width, shape[index].width);
    }
  }
  const size = shelve(columns, RANK_GAP, PART_GAP);
  const spots = [];
  for (const { members, x, y } of columns) {
    for (const [index, top] of members) spots[index] = { x, y: y + top, edges: shape[index].needs.map((from) => [from, []]) };
  }
  return { spots, ...size };
}

const area = (boxes, across, down) => boxes.reduce((sum, box) => sum + (box.width + across) * (box.height + down), 0);

/** Puts boxes in rows, so that the whole has about a screen's proportions. */
function shelve(boxes, across, down) {
  const widest = boxes.reduce((most, box) => Math.max(most, box.width), 1.2 * Math.sqrt(area(boxes, across, down) * ASPECT));
  let [x, y, width, height] = [0, 0, 0, 0];
  for (const box of boxes) {
    if (x && x + box.width > widest) [x, y] = [0, height + down];
    Object.assign(box, { x, y });
    [width, height] = [Math.max(width, x + box.width), Math.max(height, y + box.height)];
    x += box.width + across;
  }
  return { width, height };
}
