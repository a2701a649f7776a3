// The pieces that the side panel is made of.

import type { ComponentChildren } from "preact";
import { Facts } from "../widgets/basics.tsx";
import { Copyable } from "../widgets/values.tsx";

export function Part(
  { title, isFolded, children }: { title: string; isFolded?: boolean; children: ComponentChildren },
) {
  return (
    <details class="part" open={!isFolded}>
      <summary>
        <h3>{title}</h3>
      </summary>
      <div class="cards">{children}</div>
    </details>
  );
}

export function Values({ of }: { of: [string, unknown][] }) {
  if (!of.length) return <p class="muted">None.</p>;
  return <Facts pairs={of.map(([name, value]) => [name, <Copyable key={name} what={name} value={value} />])} />;
}
