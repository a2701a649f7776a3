// A text editor for templates and their files. CodeMirror is loaded only when a page shows one.

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { address } from "../address.ts";
import type { Diagnostic } from "../api/types.ts";
import { Notice } from "./basics.tsx";
import type { TextView } from "./codemirror.ts";

interface Props {
  /** The file's name. Give the component a `key`, since one editor shows one file. */
  name: string;
  text: string;
  /** Without it, the text can only be read. */
  onChange?: (text: string) => void;
  diagnostics?: Diagnostic[];
  /** A line to put the cursor on. */
  line?: number;
}

export function Editor({ name, text, onChange, diagnostics, line }: Props) {
  const host = useRef<HTMLDivElement>(null);
  const latest = useRef({ text, onChange });
  const [view, setView] = useState<TextView | null>(null);
  const [hasFailed, setFailed] = useState(false);
  latest.current = { text, onChange };

  useEffect(() => {
    const report = onChange && ((text: string) => latest.current.onChange!(text));
    const made = import("./codemirror.ts").then(({ TextView }) =>
      host.current && new TextView(host.current, name, latest.current.text, report)
    );
    made.then(setView, () => setFailed(true));
    return () => void made.then((view) => view?.destroy(), () => {});
  }, []);
  useLayoutEffect(() => view?.show(text), [view, text]);
  useEffect(() => view?.mark(diagnostics?.filter((each) => each.file === name) ?? []), [view, diagnostics]);
  useEffect(() => void (line && view?.goTo(line)), [view, line, address.value]);

  return hasFailed
    ? <Notice tone="failed">The editor could not be loaded. Reload the page.</Notice>
    : <div class="editor" ref={host} />;
}
