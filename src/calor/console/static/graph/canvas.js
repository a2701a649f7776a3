// Drawing the graph with D3, with panning and zooming.

import { counted, sentence } from "../format.js";
import { NODE } from "./layout.js";

const MARGIN = 24;
const SMALLEST_TEXT = 0.3; // the scale below which nodes are only coloured boxes
const TONES = ["good", "busy", "failed"];
const MARKS = { good: "M-3 0l2 2.2 4-4.4", failed: "M-2.4-2.4l4.8 4.8m0-4.8l-4.8 4.8", busy: "M0-3v3l2 1.5", idle: "" };

const cut = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const kindOf = (node) => node.type.replace(/^OS::(Heat::)?|^.*\//, "");

function edgePath({ from, to, runs }) {
  let [x, y] = [runs[0]?.[1] ?? from.x + from.width, from.y + from.height / 2];
  let path = `M${from.x + from.width} ${y}H${x}`;
  for (const [left, right, level] of [...runs.slice(1), [to.x - 7, to.x - 1, to.y + to.height / 2]]) {
    const pull = Math.max(18, (left - x) / 2);
    path += `C${x + pull} ${y} ${left - pull} ${level} ${left} ${level}H${right}`;
    [x, y] = [right, level];
  }
  return path;
}

function paint(node) {
  const group = d3.select(this).attr({
    class: `node ${node.tone}${node.isOpen ? " open" : ""}`,
    transform: `translate(${node.x},${node.y})`,
    "aria-level": node.depth,
    "aria-expanded": node.total ? node.isOpen : null,
    "aria-label": `${node.address}, ${node.type}, ${sentence(node.status)}`,
  });
  const room = (node.width - (node.total ? 58 : 38)) / 7;
  group.selectAll("*").remove();
  group.append("title").text(`${node.address}\n${node.type}\n${sentence(node.status)}`);
  group.append("rect").attr({ class: "box", width: node.width, height: node.height, rx: 9 });
  group.append("circle").attr({ cx: 17, cy: NODE.height / 2, r: 7 });
  group.append("path").attr({ class: "mark", d: MARKS[node.tone], transform: `translate(17,${NODE.height / 2})` });
  group.append("text").attr({ x: 32, y: 20 }).text(cut(node.holder.group && /^\d+$/.test(node.name) ? `${node.holder.name}/${node.name}` : node.name, room));
  const size = counted(node.group ? node.children.length : node.total, node.group ? "member" : "resource");
  const kind = !node.total ? kindOf(node) : node.isOpen ? `${size} · ${kindOf(node)}` : size;
  group.append("text").attr({ class: "kind", x: 32, y: 35 }).text(cut(kind, 1.25 * room));
  if (!node.total) return;
  const fold = group.append("g").attr({ class: "fold", transform: `translate(${node.width - 17},${NODE.height / 2})` });
  fold.append("rect").attr({ x: -10, y: -10, width: 20, height: 20, rx: 5 });
  fold.append("path").attr("d", node.isOpen ? "M-4 0h8" : "M-4 0h8M0-4v8");
  let x = 9;
  for (const tone of node.isOpen ? [] : TONES.filter((each) => node.inside[each])) {
    const width = Math.max(3, ((node.width - 18) * node.inside[tone]) / node.total);
    group.append("rect").attr({ class: `share ${tone}`, x, y: NODE.height - 5, width, height: 2.5, rx: 1 });
    x += width;
  }
}

export class Canvas {
  element = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  #svg = d3.select(this.element).attr({ class: "canvas", tabindex: 0, role: "tree", "aria-label": "Resources" });
  #view = this.#svg.append("g");
  #zoom = d3.behavior.zoom().scaleExtent([0.01, 2.5]);
  #size = { width: 0, height: 0 };
  #isFitted = true; // The graph is refitted to the window until the user pans or zooms.
  #followed = null; // a node to keep in view
  #drawn = 0;

  constructor({ onSelect, onToggle }) {
    const arrow = this.#svg.append("marker").attr({ id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, orient: "auto" });
    arrow.attr({ markerWidth: 7, markerHeight: 7, markerUnits: "userSpaceOnUse" }).append("path").attr("d", "M0 0L8 4 0 8z");
    this.#zoom.on("zoom", () => {
      if (d3.event.sourceEvent) [this.#isFitted, this.#followed] = [false, null];
      this.#place();
    });
    this.#svg.call(this.#zoom).on("dblclick.zoom", null);
    const nodeAt = ({ target }) => target.closest(".node")?.__data__;
    this.element.addEventListener("click", (event) => {
      if (event.defaultPrevented) return; // The click was the end of a drag.
      if (event.target.closest(".fold")) onToggle(nodeAt(event));
      else onSelect(nodeAt(event));
      this.element.focus({ preventScroll: true });
    });
    this.element.addEventListener("dblclick", (event) => nodeAt(event)?.total && !event.target.closest(".fold") && onToggle(nodeAt(event)));
    new ResizeObserver(() => this.#keepView()).observe(this.element);
  }

  draw(nodes, { edges, ...size }) {
    this.#size = size;
    // Edges go over the box of the stack that they are in, and under the resources.
    const open = nodes.filter((node) => node.isOpen);
    const layers = [...open, ...edges, ...nodes.filter((node) => !node.isOpen)];
    const keyOf = (each) => JSON.stringify(each.from ? [each.from.address, each.to.address] : each.address);
    const shapes = this.#view.selectAll(".node, .edge").data(layers, keyOf);
    shapes.exit().remove();
    shapes.enter().append((each) => {
      const shape = document.createElementNS(this.element.namespaceURI, each.from ? "path" : "g");
      return d3.select(shape).attr(each.from ? { class: "edge" } : { id: `node-${this.#drawn++}`, role: "treeitem" }).node();
    });
    shapes.order().each(function (each) {
      const look = each.from ? edgePath(each) : JSON.stringify([each.x, each.y, each.width, each.height, each.status, each.type, each.inside, each.children.length]);
      if (look === this.look) return;
      this.look = look;
      if (each.from) this.setAttribute("d", look);
      else paint.call(this, each);
    });
    this.#svg.classed("dense", edges.length > 150);
    this.#keepView();
  }

  /** Marks one node, or none, with its edges. */
  select(node) {
    this.#view.selectAll(".edge").classed("near", (edge) => edge.from === node || edge.to === node);
    const nodes = this.#view.selectAll(".node").attr("aria-selected", (each) => each === node);
    this.#svg.attr("aria-activedescendant", nodes.filter((each) => each === node).node()?.id ?? null);
  }

  fit() {
    [this.#isFitted, this.#followed] = [true, null];
    this.#keepView();
  }

  /** Pans and zooms to a node, unless it is already visible and readable. */
  bringIntoView(node) {
    this.#followed = node;
    this.#keepView();
  }

  zoomBy(factor) {
    const [{ clientWidth, clientHeight }, [x, y], before] = [this.element, this.#zoom.translate(), this.#zoom.scale()];
    const by = Math.min(2.5, Math.max(0.01, before * factor)) / before;
    this.#move(before * by, clientWidth / 2 + (x - clientWidth / 2) * by, clientHeight / 2 + (y - clientHeight / 2) * by);
  }

  panBy(dx, dy) {
    const [x, y] = this.#zoom.translate();
    this.#move(this.#zoom.scale(), x + dx, y + dy);
  }

  #keepView() {
    const { clientWidth: width, clientHeight: height } = this.element;
    if (!width) return;
    if (this.#isFitted) {
      const scale = Math.min(1.15, (width - 2 * MARGIN) / this.#size.width, (height - 2 * MARGIN) / this.#size.height);
      this.#zoom.scale(scale).translate([(width - scale * this.#size.width) / 2, (height - scale * this.#size.height) / 2]);
      this.#place();
    }
    const node = this.#followed;
    if (!node) return;
    this.#followed = null;
    const [[x, y], scale] = [this.#zoom.translate(), this.#zoom.scale()];
    const [left, top] = [x + scale * node.x, y + scale * node.y];
    const isInside = left >= 0 && top >= 0 && left + scale * NODE.width <= width && top + scale * NODE.height <= height;
    if (isInside && scale > SMALLEST_TEXT) return;
    const near = Math.max(scale, 0.8);
    this.#move(near, width / 2 - near * (node.x + NODE.width / 2), height / 2 - near * (node.y + NODE.height / 2));
  }

  #move(scale, x, y) {
    this.#isFitted = false;
    this.#zoom.scale(scale).translate([x, y]);
    this.#place();
  }

  #place() {
    this.#view.attr("transform", `translate(${this.#zoom.translate()}) scale(${this.#zoom.scale()})`);
    this.#svg.classed("far", this.#zoom.scale() <= SMALLEST_TEXT);
  }
}
