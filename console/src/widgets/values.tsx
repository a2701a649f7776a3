// Showing and copying users' values.

import { Check, Copy as CopyIcon } from "lucide-preact";
import { useState } from "preact/hooks";
import { asText, MASK } from "../format.ts";
import { Prose, Wrapping } from "./basics.tsx";

const UNKNOWN_MARK = "(known later: ";
const SHORT = 60;

/** A short list or map is written on one line, and a longer one as indented JSON. */
export function compactText(value: unknown): string {
  if (typeof value === "string") return value || '""';
  const indented = asText(value);
  const flat = indented.replace(/(,?)\n\s*/g, (_, comma) => comma && ", ");
  return flat.length <= SHORT ? flat : indented;
}

export const hasSecret = (value: unknown): boolean => asText(value).includes(MASK);

export function Value({ of }: { of: unknown }) {
  if (of == null) return <span class="muted">not set</span>;
  if (of === MASK) return <span class="muted" role="img" aria-label="A secret" title="A secret">••••••</span>;
  const text = compactText(of);
  if (text.includes("\n")) return <pre tabIndex={0}>{text}</pre>;
  if (text.startsWith(UNKNOWN_MARK)) {
    return (
      <em class="muted">
        <Prose text={text} />
      </em>
    );
  }
  return (
    <code>
      <Wrapping text={text} />
    </code>
  );
}

async function putOnClipboard(text: string): Promise<void> {
  if (navigator.clipboard) return await navigator.clipboard.writeText(text);
  // A page that came by plain HTTP has only the older way.
  const fill = (event: ClipboardEvent) => {
    event.clipboardData!.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true });
  if (document.execCommand("copy")) return;
  document.removeEventListener("copy", fill);
  throw new Error("The browser does not allow copying.");
}

/** `fetch` gives the value if the page does not have it, as with a secret. */
export function Copy({ what, value, fetch }: { what: string; value?: unknown; fetch?: () => Promise<unknown> }) {
  const [outcome, setOutcome] = useState("");
  async function copy() {
    try {
      await putOnClipboard(asText(fetch ? await fetch() : value));
      setOutcome("Copied");
      setTimeout(() => setOutcome(""), 1500);
    } catch (error) {
      setOutcome(`Not copied. ${(error as Error).message}`);
    }
  }
  return (
    <span class="copy">
      <button type="button" class="quiet icon" onClick={copy} aria-label={`Copy ${what}`} title="Copy">
        {outcome === "Copied" ? <Check size={14} /> : <CopyIcon size={14} />}
      </button>
      <span role="status" class={outcome === "Copied" ? "unseen" : "error"}>{outcome}</span>
    </span>
  );
}

export function Copyable({ what, value }: { what: string; value: unknown }) {
  return (
    <div class="copyable">
      <Value of={value} />
      {value != null && !hasSecret(value) && <Copy what={what} value={value} />}
    </div>
  );
}
