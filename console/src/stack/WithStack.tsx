import { type ComponentChildren, Fragment } from "preact";
import { useRef } from "preact/hooks";
import { link } from "../address.ts";
import { Refusal } from "../api/http.ts";
import { useGet } from "../api/queries.ts";
import type { Stack } from "../api/types.ts";
import { DeadEnd } from "../frame/Page.tsx";
import { Loaded } from "../widgets/errors.tsx";

interface Props {
  name: string;
  /** For a page that changes the stack, which must not move on to a later stack of the same name. */
  isPinned?: boolean;
  children: (stack: Stack) => ComponentChildren;
}

/** Gives its children the stack's summary as it is now, or says that there is no such stack. */
export function WithStack({ name, isPinned, children }: Props) {
  const found = useGet<{ stack: Stack }>(["stacks", name, "summary"]);
  const shownId = useRef<string | undefined>(undefined);
  if (!isPinned || !shownId.current) shownId.current = found.data?.stack.id;
  if (found.error instanceof Refusal && found.error.status === 404) {
    return <DeadEnd title={found.data ? `Stack ${name} has been deleted` : `There is no stack ${name}`} />;
  }
  if (found.data && found.data.stack.id !== shownId.current) {
    return (
      <DeadEnd title={`Stack ${name} has been deleted`}>
        <p>
          Another stack has its name now. <a href={link(["stacks", name])}>Open that stack</a>
        </p>
      </DeadEnd>
    );
  }
  return <Loaded from={found}>{({ stack }) => <Fragment key={stack.id}>{children(stack)}</Fragment>}</Loaded>;
}
