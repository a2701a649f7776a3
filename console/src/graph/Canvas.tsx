// Drawing the graph.

import type { RefObject } from "preact";
import { memo } from "preact/compat";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { counted } from "../format.ts";
import { IconDefinitions, iconReference } from "./icons.tsx";
import type { Point } from "./layered.ts";
import { type Box, type Layout, NODE } from "./layout.ts";
import type { Node } from "./tree.ts";
import { Viewport } from "./viewport.ts";

const SHARES = ["good", "busy", "warned", "failed"] as const;
// A status has a shape as well as a colour.
const MARKS = {
  good: "M-2.6 0l1.8 1.9 3.4-3.8",
  failed: "M-2-2l4 4m0-4l-4 4",
  busy: "M0-2.8v2.8l1.8 1.3",
  warned: "M-2.5 0h5",
  idle: "",
};
const MOST_CLEAR_EDGES = 150;

/** Names often differ only at their ends, so the middle is what goes. */
const cut = (text: string, most: number): string =>
  text.length > most ? `${text.slice(0, Math.ceil(most / 2))}…${text.slice(1 - Math.floor(most / 2))}` : text;

function pathOf(points: Point[]): string {
  return points.map(([x, y], index) => {
    if (!index) return `M${x} ${y}`;
    if (index % 2) return `H${x}`;
    const [[lastX, lastY], [earlierX]] = [points[index - 1], points[index - 2]];
    const pull = Math.max(22, (x - lastX) / 2);
    // Where the graph wraps, an edge runs back to the left, and turns at both ends of that run.
    const [leaving, arriving] = [lastX < earlierX ? -1 : 1, points[index + 1][0] < x ? -1 : 1];
    return `C${lastX + leaving * pull} ${lastY} ${x - arriving * pull} ${y} ${x} ${y}`;
  }).join("");
}

interface Drawn {
  node: Node;
  box: Box;
  id: string;
  isSelected: boolean;
  /** All that is drawn of the node, so that an unchanged one is skipped. */
  face: string;
}

const NodeShape = memo(
  ({ node, box, id, isSelected }: Drawn) => {
    const canFold = node.children.length > 0;
    const room = Math.floor((box.width - (canFold ? 72 : 50)) / 8);
    const type = node.type.replace(/^.*(::|\/)/, "");
    const size = node.group ? counted(node.children.length, "member") : counted(node.total, "resource");
    const isCalm = node.look.tone === "good" || node.look.tone === "idle";
    const kind = canFold ? size : isCalm ? type : node.look.label;
    const name = node.holder?.group && /^\d+$/.test(node.name) ? `${node.holder.name}/${node.name}` : node.name;
    let shareLeft = 9;
    const share = (tone: typeof SHARES[number]) => {
      const width = Math.max(3, ((box.width - 18) * node.inside[tone]) / node.total);
      shareLeft += width;
      return (
        <rect key={tone} class={`share ${tone}`} x={shareLeft - width} y={NODE.height - 5} width={width} height={2.5} />
      );
    };
    return (
      <g
        id={id}
        class={`node ${node.look.tone}${node.isOpen ? " open" : ""}`}
        transform={`translate(${box.x},${box.y})`}
        data-address={node.address}
        role="treeitem"
        aria-level={node.depth}
        aria-expanded={canFold ? node.isOpen : undefined}
        aria-selected={isSelected}
      >
        <title>{`${node.address}, ${node.type}, ${node.look.label}`}</title>
        <rect class="box" width={box.width} height={box.height} rx={9} />
        <use href={iconReference(node)} x={10} y={11} />
        <circle cx={29} cy={31} r={6.5} />
        <path class="mark" d={MARKS[node.look.tone]} transform="translate(29,31)" />
        <text x={43} y={20}>{cut(name, room)}</text>
        <text class="kind" x={43} y={35}>{cut(kind, Math.floor(1.3 * room))}</text>
        {canFold && (
          <g class="fold" transform={`translate(${box.width - 17},${NODE.height / 2})`}>
            <rect x={-10} y={-10} width={20} height={20} rx={5} />
            <path d={node.isOpen ? "M-4 0h8" : "M-4 0h8M0-4v8"} />
          </g>
        )}
        {!node.isOpen && SHARES.filter((tone) => node.inside[tone]).map(share)}
      </g>
    );
  },
  (old, now) => old.face === now.face && old.box === now.box && old.id === now.id && old.isSelected === now.isSelected,
);

interface Props {
  nodes: Node[];
  layout: Layout;
  selected: Node | undefined;
  viewport: RefObject<Viewport | null>;
  onSelect: (node: Node | undefined) => void;
  onToggle: (node: Node) => void;
  onKeyDown: (event: KeyboardEvent) => void;
}

export function Canvas({ nodes, layout, selected, viewport, onSelect, onToggle, onKeyDown }: Props) {
  const [svg, view] = [useRef<SVGSVGElement>(null), useRef<SVGGElement>(null)];
  useLayoutEffect(() => {
    viewport.current = new Viewport(svg.current!, view.current!);
    return () => viewport.current!.close();
  }, []);
  useLayoutEffect(() => viewport.current!.setContent(layout), [layout]);
  // A change on the server must not pull the view back to the selection, so this depends on the address alone.
  useLayoutEffect(() => viewport.current!.follow(selected?.address), [selected?.address]);

  const paths = useMemo(() => layout.edges.map(({ points }) => pathOf(points)), [layout]);
  const near = selected ? paths.filter((_, index) => layout.edges[index].ends.includes(selected.address)) : [];
  const edges = useMemo(() => paths.map((path, index) => <path key={index} class="edge" d={path} />), [paths]);

  function nodeAt({ target }: Event): Node | undefined {
    const address = (target as Element).closest<SVGElement>(".node")?.dataset.address;
    return nodes.find((node) => node.address === address);
  }

  function onClick(event: MouseEvent) {
    const isOnFold = Boolean((event.target as Element).closest(".fold"));
    const node = nodeAt(event);
    if (node?.children.length && (isOnFold || event.detail === 2)) onToggle(node);
    else onSelect(node);
    svg.current!.focus({ preventScroll: true });
  }

  const draw = (isOpen: boolean) => (node: Node, index: number) =>
    node.isOpen === isOpen && (
      <NodeShape
        key={node.address}
        node={node}
        box={layout.boxes.get(node.address)!}
        id={`node-${index}`}
        isSelected={node === selected}
        face={`${node.type} ${node.look.label} ${node.children.length} ${Object.values(node.inside)}`}
      />
    );

  return (
    <svg
      ref={svg}
      class={paths.length > MOST_CLEAR_EDGES ? "canvas dense" : "canvas"}
      tabindex={0}
      role="tree"
      aria-label="Resources"
      aria-activedescendant={selected && `node-${nodes.indexOf(selected)}`}
      onClick={onClick}
      onKeyDown={onKeyDown}
    >
      <defs>
        <marker
          id="arrow"
          viewBox="0 0 8 8"
          refX={8}
          refY={4}
          orient="auto"
          markerWidth={7}
          markerHeight={7}
          markerUnits="userSpaceOnUse"
        >
          <path d="M0 0L8 4 0 8z" />
        </marker>
        <IconDefinitions />
      </defs>
      {/* Edges go over the box of the stack that they are in, and under the resources. */}
      <g ref={view}>
        <g>{nodes.map(draw(true))}</g>
        <g>{layout.grids.map((box, index) => <rect key={index} class="grid" {...box} rx={12} />)}</g>
        <g>{edges}</g>
        <g>{near.map((path) => <path key={path} class="edge near" d={path} />)}</g>
        <g>{nodes.map(draw(false))}</g>
      </g>
    </svg>
  );
}
