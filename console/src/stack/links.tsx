import { link } from "../address.ts";
import type { Position, Stack } from "../api/types.ts";
import { Wrapping } from "../widgets/basics.tsx";
import { queryFor } from "../widgets/Documents.tsx";

export interface OfStack {
  stack: Stack;
}

export const linkTo = (stack: Stack, ...steps: (string | number)[]): string => link(["stacks", stack.name, ...steps]);

export const linkToLine = (stack: Stack, at: Position): string | undefined =>
  at.file ? link(["stacks", stack.name, "template"], queryFor(at)) : undefined;

export function ResourceLink({ stack, address }: OfStack & { address: string }) {
  if (!address) return <strong>The stack</strong>;
  return (
    <a class="name" href={linkTo(stack, "graph", address)}>
      <Wrapping text={address} />
    </a>
  );
}
