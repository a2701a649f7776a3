// The graph tab: the live graph of a stack, with its toolbar, keyboard shortcuts and selection.

import { useMemo, useRef, useState } from "preact/hooks";
import { amendAddress } from "../address.ts";
import { useGet } from "../api/queries.ts";
import type { GraphNode } from "../api/types.ts";
import { counted } from "../format.ts";
import type { TabProps } from "../stack/StackPage.tsx";
import { type Tone, TONE_NAMES } from "../status.ts";
import { Empty } from "../widgets/basics.tsx";
import { Loaded } from "../widgets/errors.tsx";
import { Canvas } from "./Canvas.tsx";
import { layOut, shapeOf } from "./layout.ts";
import { Panel } from "./Panel.tsx";
import { type Folding, type Holder, type Node, search, type Tree, treeOf } from "./tree.ts";
import type { Viewport } from "./viewport.ts";

const PANS: Record<string, [number, number]> = {
  ArrowLeft: [80, 0],
  ArrowRight: [-80, 0],
  ArrowUp: [0, 80],
  ArrowDown: [0, -80],
};
const KEYS = [["↑ ↓", "select"], ["← →", "fold, unfold"], ["+ − 0", "zoom, fit"], ["Shift + arrows", "pan"], [
  "/",
  "find",
]];
const ZOOM_STEP = 1.3;
const ABOVE_GRAPH_PX = 230;

function Legend({ root }: { root: Holder }) {
  const tones = (Object.keys(TONE_NAMES) as Tone[]).filter((tone) => root.inside[tone]);
  return (
    <div class="legend">
      <span class="muted">{counted(root.total, "resource")}</span>
      {tones.map((tone) => (
        <span key={tone} class={`status ${tone}`}>{root.inside[tone].toLocaleString("en")} {TONE_NAMES[tone]}</span>
      ))}
    </div>
  );
}

function Finder({ tree, onFound, onLeave }: { tree: Tree; onFound: (node?: Node) => void; onLeave: () => void }) {
  const [said, setSaid] = useState("");
  const turn = useRef(0);

  function find(text: string, next: number) {
    const found = search(tree, text);
    turn.current = (next + found.length) % found.length || 0;
    setSaid(found.length ? `${turn.current + 1} of ${found.length}` : text && "None");
    onFound(found[turn.current]);
  }

  return (
    <div class="line">
      <input
        type="search"
        placeholder="Find a resource"
        aria-label="Find a resource"
        onInput={(event) => find(event.currentTarget.value, 0)}
        onKeyDown={(event) => {
          if (event.key === "Enter") find(event.currentTarget.value, turn.current + (event.shiftKey ? -1 : 1));
          if (event.key !== "ArrowDown") return;
          event.preventDefault();
          onLeave();
        }}
      />
      <span class="muted" role="status">{said}</span>
    </div>
  );
}

function Graph({ stack, detail = "", given }: TabProps & { given: GraphNode[] }) {
  const [folding, setFolding] = useState<Folding>(new Map());
  const [viewport, sheet] = [useRef<Viewport>(null), useRef<HTMLDivElement>(null)];
  const tree = useMemo(() => treeOf(given, folding, detail), [given, folding, detail]);
  const aspect = Math.min(Math.max(innerWidth / (innerHeight - ABOVE_GRAPH_PX), 0.7), 3);
  const layout = useMemo(() => layOut(tree.root, aspect), [shapeOf(tree.visible)]);
  const selected = tree.nodes.get(detail);
  const holders = [...tree.nodes.values()].filter((node) => node.children.length);
  const focus = () => sheet.current!.querySelector("svg")!.focus({ preventScroll: true });

  /** Every stack's present state is fixed first, or folding one would make room for another to unfold by itself. */
  function setOpen(nodes: Node[], isOpen: boolean) {
    const entry = (state: (node: Node) => boolean) => (node: Node) => [node.address, state(node)] as const;
    setFolding(new Map([...holders.map(entry((node) => node.isOpen)), ...nodes.map(entry(() => isOpen))]));
  }

  function select(node?: Node | null) {
    if (selected?.holder) setOpen([], true); // The stacks that the last selection unfolded stay so.
    amendAddress({}, ["stacks", stack.name, "graph", ...(node ? [node.address] : [])]);
  }

  function toggle(node: Node) {
    if (detail.startsWith(`${node.address}/`)) select(node);
    setOpen([node], !node.isOpen);
  }

  function foldAll(isOpen: boolean) {
    if (!isOpen) select();
    setOpen(holders, isOpen);
    viewport.current!.fit();
  }

  function onKeyDown(event: KeyboardEvent) {
    const [order, view] = [tree.visible, viewport.current!];
    const step = (by: number) => select(selected ? order[order.indexOf(selected) + by] ?? selected : order[0]);
    const isFolded = selected?.children.length && !selected.isOpen;
    const keys: Record<string, () => unknown> = {
      "ArrowDown": () => step(1),
      "ArrowUp": () => step(-1),
      "Home": () => select(order[0]),
      "End": () => select(order.at(-1)),
      "ArrowRight": () => isFolded ? toggle(selected) : select(selected?.children[0] ?? selected ?? order[0]),
      "ArrowLeft": () => selected?.isOpen ? toggle(selected) : select(selected?.holder ?? selected),
      "Enter": () => selected?.children.length && toggle(selected),
      "Escape": () => select(),
      "+": () => view.zoomBy(ZOOM_STEP),
      "=": () => view.zoomBy(ZOOM_STEP),
      "-": () => view.zoomBy(1 / ZOOM_STEP),
      "0": () => view.fit(),
    };
    const act = event.shiftKey && PANS[event.key] ? () => view.panBy(...PANS[event.key]) : keys[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  }

  function goTo(node?: Node) {
    focus();
    select(node);
  }

  return (
    <div class="graph">
      <div class="toolbar">
        <Finder tree={tree} onFound={select} onLeave={focus} />
        <Legend root={tree.root} />
        <span class="spacer" />
        {holders.length > 0 && (
          <div class="joined">
            <button type="button" onClick={() => foldAll(false)}>Fold all</button>
            <button type="button" onClick={() => foldAll(true)}>Unfold all</button>
          </div>
        )}
        <div class="joined">
          <button type="button" onClick={() => viewport.current!.zoomBy(1 / ZOOM_STEP)} aria-label="Zoom out">−</button>
          <button type="button" onClick={() => viewport.current!.fit()}>Fit</button>
          <button type="button" onClick={() => viewport.current!.zoomBy(ZOOM_STEP)} aria-label="Zoom in">+</button>
        </div>
      </div>
      {detail && !selected && (
        <p class="muted" role="status">
          The stack has no resource <code>{detail}</code> now.
        </p>
      )}
      <div class="card stage">
        <div class="sheet" ref={sheet}>
          <Canvas
            nodes={tree.visible}
            {...{ layout, selected, viewport, onKeyDown }}
            onSelect={select}
            onToggle={toggle}
          />
          <p class="keys">
            {KEYS.map(([keys, effect]) => (
              <span key={keys}>
                <kbd>{keys}</kbd> {effect}
              </span>
            ))}
          </p>
        </div>
        {selected && <Panel key={selected.address} stack={stack} node={selected} onSelect={goTo} />}
      </div>
    </div>
  );
}

export function GraphTab({ stack, detail }: TabProps) {
  return (
    <Loaded from={useGet<{ nodes: GraphNode[] }>(["stacks", stack.name, "graph"])}>
      {({ nodes }) =>
        nodes.length ? <Graph stack={stack} detail={detail} given={nodes} /> : (
          <Empty title="No resources">
            {stack.failure?.rollback === "COMPLETE" && <p>The rollback has removed what was made.</p>}
          </Empty>
        )}
    </Loaded>
  );
}
