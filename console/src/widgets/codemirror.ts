// CodeMirror, set up for templates.

import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { yaml } from "@codemirror/lang-yaml";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { lintGutter, lintKeymap, setDiagnostics } from "@codemirror/lint";
import { searchKeymap } from "@codemirror/search";
import { EditorState, Text } from "@codemirror/state";
import { EditorView, highlightActiveLine, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import type { Diagnostic } from "../api/types.ts";

const COLOURS = HighlightStyle.define([
  { tag: tags.propertyName, color: "var(--busy)" },
  { tag: tags.string, color: "var(--good)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
  { tag: [tags.labelName, tags.typeName], color: "var(--accent)" },
]);

const THEME = EditorView.theme({
  "&": { height: "100%", fontSize: "12.5px" },
  "&.cm-focused": { outline: "2px solid var(--accent)", outlineOffset: "-2px" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.6" },
  ".cm-content": { caretColor: "var(--text)" },
  ".cm-gutters, .cm-panels, .cm-tooltip": {
    background: "var(--sunken)",
    color: "var(--muted)",
    borderColor: "var(--line)",
  },
  ".cm-activeLine": { background: "color-mix(in srgb, var(--accent) 6%, transparent)" },
  ".cm-button, .cm-textfield": { background: "var(--surface)", color: "var(--text)" },
});

// A form's buttons stick to the bottom of the window, where they would cover the cursor.
const ABOVE_BUTTONS = EditorView.scrollMargins.of(() => ({ bottom: 80 }));

// If Chromium replaces a selection itself, it carries the colours over in inline styles, which the page's policy forbids.
const TYPING_OVER = EditorView.domEventHandlers({
  beforeinput(event, view) {
    // CodeMirror hears of a new selection a moment late. Only Chromium tells it here, and no other browser needs this.
    const selection = (view.root as Partial<Document>).getSelection?.();
    const range = selection?.rangeCount ? selection.getRangeAt(0) : null;
    if (event.inputType !== "insertText" || event.data === null || !range || range.collapsed) return false;
    const from = view.posAtDOM(range.startContainer, range.startOffset);
    const to = view.posAtDOM(range.endContainer, range.endOffset);
    const insert = view.state.toText(event.data);
    view.dispatch({
      changes: { from, to, insert },
      selection: { anchor: from + insert.length },
      userEvent: "input.type",
      scrollIntoView: true,
    });
    return true;
  },
});

/**
 * A file keeps its own line endings: other ones would count as a change of every line, and could replace a server. If
 * it has both kinds, each CR is shown as a character.
 */
const endingOf = (text: string): string => text.includes("\n") && !/(?<!\r)\n/.test(text) ? "\r\n" : "\n";
const linesOf = (text: string): Text => Text.of(text.split(endingOf(text)));

export class TextView {
  readonly #view: EditorView;
  #text: string;
  #ending: string;
  #isShowing = false;

  constructor(host: HTMLElement, name: string, text: string, onChange?: (text: string) => void) {
    [this.#text, this.#ending] = [text, endingOf(text)];
    const report = EditorView.updateListener.of(({ docChanged, state }) => {
      if (!docChanged || this.#isShowing) return;
      this.#text = state.doc.sliceString(0, undefined, this.#ending);
      onChange?.(this.#text);
    });
    // In a shadow root, CodeMirror adds its styles without a <style> element, which the page's policy forbids.
    const root = host.attachShadow({ mode: "open" });
    this.#view = new EditorView({
      doc: linesOf(text),
      parent: root,
      root,
      extensions: [
        // Tab is left alone, so that it leaves the editor as it leaves any other field.
        keymap.of([...defaultKeymap, ...historyKeymap, ...searchKeymap, ...lintKeymap]),
        [lineNumbers(), history(), highlightActiveLine(), highlightSpecialChars(), EditorView.lineWrapping, THEME],
        /\.(sh|py|ps1|txt|conf|ini)$/.test(name) ? [] : [yaml(), syntaxHighlighting(COLOURS)],
        onChange ? [report, lintGutter(), ABOVE_BUTTONS, TYPING_OVER] : EditorState.readOnly.of(true),
        EditorView.contentAttributes.of({ "aria-label": `Text of ${name}`, tabindex: "0" }),
      ],
    });
  }

  /** Replaces only the part that differs, so that the cursor and the scrolling stay where they are. */
  show(text: string): void {
    if (text === this.#text) return;
    [this.#text, this.#ending] = [text, endingOf(text)];
    const lines = linesOf(text);
    const [old, now] = [this.#view.state.doc.toString(), lines.toString()];
    const shorter = Math.min(old.length, now.length);
    let [from, kept] = [0, 0];
    while (from < shorter && old[from] === now[from]) from++;
    while (kept < shorter - from && old.at(-1 - kept) === now.at(-1 - kept)) kept++;
    this.#isShowing = true;
    this.#view.dispatch({ changes: { from, to: old.length - kept, insert: lines.slice(from, now.length - kept) } });
    this.#isShowing = false;
  }

  mark(found: Diagnostic[]): void {
    const marks = found.map(({ line, column, severity, message, plain_hint }) => {
      const { from, to } = this.#line(line ?? 1);
      const start = Math.min(from + (column ?? 1) - 1, to);
      return { from: start, to, severity, message: [message, plain_hint].filter(Boolean).join("; ") };
    });
    this.#view.dispatch(setDiagnostics(this.#view.state, marks));
  }

  goTo(line: number): void {
    const anchor = this.#line(line).from;
    this.#view.dispatch({ selection: { anchor }, effects: EditorView.scrollIntoView(anchor, { y: "center" }) });
    this.#view.focus();
  }

  destroy(): void {
    this.#view.destroy();
  }

  #line(number: number) {
    const { doc } = this.#view.state;
    return doc.line(Math.max(1, Math.min(Math.trunc(number), doc.lines)));
  }
}
