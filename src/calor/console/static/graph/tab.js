// The graph tab: the live graph of a stack, with its toolbar, keyboard shortcuts and selection.

import { fill, h } from "../dom.js";
import { counted } from "../format.js";
import { Canvas } from "./canvas.js";
import { layOut } from "./layout.js";
import { panel } from "./panel.js";
import { Tree } from "./tree.js";

const TONES = { good: "complete", busy: "in progress", failed: "failed", idle: "not active" };
const PANS = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] };
const KEYS = [["↑ ↓", "select"], ["← →", "fold, unfold"], ["+ − 0", "zoom, fit"], ["Shift + arrows", "pan"], ["/", "find"]];

export function graphTab({ detail, report }) {
  const tree = new Tree();
  const canvas = new Canvas({ onSelect: select, onToggle: toggle });
  const side = h("aside.side", { hidden: true, "aria-label": "Selected resource" });
  const [legend, matches] = [h(".legend"), h("span.muted", { role: "status" })];
  const search = h("input", { type: "search", placeholder: "Find a resource", "aria-label": "Find a resource", oninput: () => find(0) });
  let [address, seen, turn] = [detail, null, 0];
  const selected = () => tree.find(address);

  function draw() {
    canvas.draw(tree.visible(), layOut(tree.root));
    mark();
  }

  function mark() {
    const node = selected();
    const goTo = (other) => {
      select(other);
      canvas.element.focus();
    };
    canvas.select(node);
    side.hidden = !node;
    fill(side, node && panel(node, goTo, () => goTo(null)));
  }

  function select(node) {
    address = node?.address;
    if (node && tree.reveal(node)) draw();
    else mark();
    if (node) canvas.bringIntoView(node);
  }

  function toggle(node) {
    tree.setOpen([node], !node.isOpen);
    if (address?.startsWith(`${node.address}/`)) address = node.address;
    draw();
    canvas.bringIntoView(node);
  }

  function foldAll(isOpen) {
    tree.setOpen(tree.holders(), isOpen);
    if (!isOpen) address = null;
    draw();
    canvas.fit();
  }

  function find(next) {
    const found = tree.search(search.value);
    turn = (next + found.length) % found.length || 0;
    matches.textContent = found.length ? `${turn + 1} of ${found.length}` : search.value && "None";
    select(found[turn]);
  }

  function onKey(event) {
    const [node, order] = [selected(), tree.visible()];
    const step = (by) => select(node ? (order[order.indexOf(node) + by] ?? node) : order[0]);
    const keys = {
      ArrowDown: () => step(1),
      ArrowUp: () => step(-1),
      Home: () => select(order[0]),
      End: () => select(order.at(-1)),
      ArrowRight: () => (node?.total && !node.isOpen ? toggle(node) : select(node?.children[0] ?? node ?? order[0])),
      ArrowLeft: () => (node?.isOpen ? toggle(node) : select(node?.depth > 1 ? node.holder : node)),
      Enter: () => node?.total && toggle(node),
      Escape: () => select(null),
      "+": () => canvas.zoomBy(1.3),
      "=": () => canvas.zoomBy(1.3),
      "-": () => canvas.zoomBy(1 / 1.3),
      0: () => canvas.fit(),
    };
    const act = event.shiftKey && PANS[event.key] ? () => canvas.panBy(...PANS[event.key]) : keys[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  }

  async function refresh() {
    const { nodes } = await report("graph");
    const isFirst = seen === null;
    if (seen === (seen = JSON.stringify(nodes))) return;
    tree.load(nodes);
    const tones = Object.entries(TONES).filter(([tone]) => tree.root.inside[tone]);
    const counts = tones.map(([tone, label]) => h(`span.status.${tone}`, `${tree.root.inside[tone].toLocaleString("en")} ${label}`));
    fill(legend, h("span.muted", counted(tree.root.total, "resource")), counts);
    folding.hidden = !tree.holders().length;
    if (isFirst && selected()) tree.reveal(selected());
    draw();
    if (isFirst && selected()) canvas.bringIntoView(selected());
  }

  canvas.element.addEventListener("keydown", onKey);
  search.addEventListener("keydown", (event) => {
    if (event.key === "Enter") find(turn + (event.shiftKey ? -1 : 1));
    if (event.key !== "ArrowDown") return;
    event.preventDefault();
    canvas.element.focus();
  });
  const button = (text, onclick, label) => h("button", { onclick, "aria-label": label }, text);
  const folding = h(".joined", button("Fold all", () => foldAll(false)), button("Unfold all", () => foldAll(true)));
  const zooming = h(".joined", button("−", () => canvas.zoomBy(1 / 1.3), "Zoom out"), button("Fit", () => canvas.fit()), button("+", () => canvas.zoomBy(1.3), "Zoom in"));
  const help = h("p.keys", KEYS.map(([keys, effect]) => h("span", h("kbd", keys), ` ${effect}`)));
  const element = h(
    ".graph",
    h(".toolbar", search, matches, legend, h("span.spacer"), folding, zooming),
    h(".card.stage", h(".sheet", canvas.element, help), side),
  );
  return { element, refresh };
}
