import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { link } from "../address.ts";
import { Empty } from "../widgets/basics.tsx";

export function useTitle(...parts: (string | undefined)[]): void {
  const title = [...parts, "calor"].filter(Boolean).join(" · ");
  useEffect(() => void (document.title = title), [title]);
}

interface Props {
  title: string;
  /** The stack that the page is beneath. With "", it is beneath the list. */
  under?: string;
  beside?: ComponentChildren;
  class?: string;
  children: ComponentChildren;
}

export function Page({ title, under, beside, class: kind = "", children }: Props) {
  useTitle(title, under);
  return (
    <div class={`page ${kind}`}>
      <div class="title">
        {under !== undefined && <a class="crumb" href={link()}>Stacks</a>}
        {under && <a class="crumb" href={link(["stacks", under])}>{under}</a>}
        <h1>{title}</h1>
        {beside}
      </div>
      {children}
    </div>
  );
}

export function DeadEnd({ title, children }: { title: string; children?: ComponentChildren }) {
  useTitle(title);
  return (
    <Empty title={title} level={1}>
      {children}
      <a href={link()}>See the stacks</a>
    </Empty>
  );
}
