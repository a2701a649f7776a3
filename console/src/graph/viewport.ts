// Panning and zooming, with D3.

import { select } from "d3-selection";
import { zoom, zoomIdentity, type ZoomTransform, zoomTransform } from "d3-zoom";
import { type Layout, NODE } from "./layout.ts";

const MARGIN = 24;
const SMALLEST_TEXT = 0.3; // the scale below which nodes are only coloured boxes
const READABLE = 0.6;
const NARROW_PX = 700;

export class Viewport {
  readonly #zoom = zoom<SVGSVGElement, unknown>().scaleExtent([0.005, 2.5]);
  readonly #resizing: ResizeObserver;
  #content: Layout = { width: 0, height: 0, boxes: new Map(), edges: [], grids: [] };
  #isFitted = true; // The graph is refitted to the window until the user pans or zooms.
  #showsAll = innerWidth > NARROW_PX; // On a phone, a fitted graph is too small to read, so it opens at its start.
  #followed: string | undefined;

  constructor(private readonly svg: SVGSVGElement, view: SVGGElement) {
    this.#zoom.extent(() => [[0, 0], [svg.clientWidth, svg.clientHeight]]).on("zoom", ({ transform, sourceEvent }) => {
      if (sourceEvent) [this.#isFitted, this.#followed] = [false, undefined];
      view.setAttribute("transform", transform);
      svg.toggleAttribute("data-far", transform.k <= SMALLEST_TEXT);
    });
    select(svg).call(this.#zoom).on("dblclick.zoom", null);
    this.#resizing = new ResizeObserver(() => this.#keepView());
    this.#resizing.observe(svg);
  }

  close(): void {
    this.#resizing.disconnect();
  }

  setContent(layout: Layout): void {
    this.#content = layout;
    this.#keepView();
  }

  fit(): void {
    [this.#isFitted, this.#showsAll, this.#followed] = [true, true, undefined];
    this.#keepView();
  }

  /** Keeps a node visible and readable, until the user pans or zooms. */
  follow(address: string | undefined): void {
    this.#followed = address;
    this.#keepView();
  }

  zoomBy(factor: number): void {
    [this.#isFitted, this.#followed] = [false, undefined];
    this.#zoom.scaleBy(select(this.svg), factor);
  }

  panBy(right: number, down: number): void {
    [this.#isFitted, this.#followed] = [false, undefined];
    const { k } = zoomTransform(this.svg);
    this.#zoom.translateBy(select(this.svg), right / k, down / k);
  }

  #keepView(): void {
    const { clientWidth: width, clientHeight: height } = this.svg;
    if (!width || !this.#content.width) return;
    const centred = (k: number, x: number, y: number) =>
      zoomIdentity.translate(width / 2 - k * x, height / 2 - k * y).scale(k);
    let wanted: ZoomTransform = zoomTransform(this.svg);
    if (this.#isFitted) {
      const k = Math.min(
        1.15,
        (width - 2 * MARGIN) / this.#content.width,
        (height - 2 * MARGIN) / this.#content.height,
      );
      wanted = centred(k, this.#content.width / 2, this.#content.height / 2);
      if (!this.#showsAll && k < READABLE) wanted = zoomIdentity.translate(MARGIN, MARGIN).scale(READABLE);
    }
    const box = this.#followed && this.#content.boxes.get(this.#followed);
    if (box) {
      const { x, y } = box;
      const [[left, top], [right, bottom]] = [wanted.apply([x, y]), wanted.apply([x + NODE.width, y + NODE.height])];
      if (left < 0 || top < 0 || right > width || bottom > height || wanted.k < READABLE) {
        wanted = centred(Math.max(wanted.k, READABLE), x + NODE.width / 2, y + NODE.height / 2);
      }
    }
    this.#zoom.transform(select(this.svg), wanted);
  }
}
