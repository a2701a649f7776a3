import { type ComponentChildren, Fragment } from "preact";
import { Refusal } from "../api/http.ts";
import { useGet } from "../api/queries.ts";
import type { Stack } from "../api/types.ts";
import { DeadEnd } from "../frame/Page.tsx";
import { Loaded } from "../widgets/errors.tsx";

/** Gives its children the stack's summary as it is now, or says that there is no such stack. */
export function WithStack({ name, children }: { name: string; children: (stack: Stack) => ComponentChildren }) {
  const found = useGet<{ stack: Stack }>(["stacks", name, "summary"]);
  if (found.error instanceof Refusal && found.error.status === 404) {
    return <DeadEnd title={found.data ? `Stack ${name} has been deleted` : `There is no stack ${name}`} />;
  }
  return <Loaded from={found}>{({ stack }) => <Fragment key={stack.id}>{children(stack)}</Fragment>}</Loaded>;
}
