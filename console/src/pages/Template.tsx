// What a stack is made from, to read. The form for a change edits the same documents.

import { link } from "../address.ts";
import { useGet } from "../api/queries.ts";
import type { Sources } from "../api/types.ts";
import { mayChange } from "../session/session.ts";
import type { OfStack } from "../stack/links.tsx";
import { Documents, documentsOf, wantedLine } from "../widgets/Documents.tsx";
import { Editor } from "../widgets/Editor.tsx";
import { Loaded } from "../widgets/errors.tsx";
import { Copy } from "../widgets/values.tsx";

/** Links to this page name a line as it was written, and a mask may stand for several lines. */
function shownLine({ line_shifts }: Sources, name: string): number | undefined {
  const line = wantedLine();
  if (!line || !Object.hasOwn(line_shifts, name)) return line;
  const [written, shown] = line_shifts[name].findLast(([from]) => from <= line) ?? [1, 1];
  return shown + line - written;
}

export function Template({ stack }: OfStack) {
  return (
    <Loaded from={useGet<Sources>(["stacks", stack.name, "sources"])}>
      {(sources) => (
        <Documents documents={documentsOf(sources)}>
          {({ name, kind, text }) => (
            <>
              <div class="toolbar">
                <span class="muted">Revision {sources.revision}. Hidden values are masked.</span>
                <span class="spacer" />
                <Copy what={name} value={text} />
                {mayChange() && (
                  <a
                    class="button small"
                    href={link(["stacks", stack.name, "change"], {
                      file: name,
                      kind,
                      line: `${shownLine(sources, name) ?? 1}`,
                    })}
                  >
                    Edit
                  </a>
                )}
              </div>
              <Editor key={`${kind} ${name}`} name={name} text={text} line={shownLine(sources, name)} />
            </>
          )}
        </Documents>
      )}
    </Loaded>
  );
}
