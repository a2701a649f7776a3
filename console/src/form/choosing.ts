// Taking files from the user's disk into a draft. A file leaves the browser only if it is the template, an environment
// in use, or something that the server finds mentioned in those.

import type { Sources } from "../api/types.ts";
import { baseName, byName } from "../format.ts";
import type { Document, Kind } from "../widgets/Documents.tsx";
import { documentsWith, type DraftStore, type Shown } from "./draft.ts";
import { asData, asDocument, bytesOf, kindOf, MOST_BYTES } from "./reading.ts";

const MAY_BE_DOCUMENT = /\.(ya?ml|json|template|env|hot)$/i;

export interface Missing {
  name: string;
  is_data: boolean;
}

interface Chosen {
  file: File;
  path: string;
  /** False for a file of a chosen folder. */
  isLoose: boolean;
  kind: Kind;
  /** Enough to tell what it mentions. */
  rough: string;
}

async function classified(file: File): Promise<Chosen> {
  const [path, isLoose] = [file.webkitRelativePath || file.name, !file.webkitRelativePath];
  const isRead = isLoose || (MAY_BE_DOCUMENT.test(path) && file.size <= MOST_BYTES);
  const rough = isRead ? asDocument(path, await bytesOf(path, file), false) : "";
  return { file, path, isLoose, rough, kind: kindOf(rough) };
}

const folderOf = (path: string): string => path.slice(0, path.lastIndexOf("/") + 1);

/** The templates that no other mentions, outermost first. */
function mainCandidates(chosen: Chosen[]): Chosen[] {
  const documents = chosen.filter((each) => each.kind !== "file");
  // A template in JSON may spell an accent as an escape.
  const escaped = (name: string) =>
    name.replace(/[^ -~]/g, (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, "0")}`);
  const mentions = ({ rough }: Chosen, name: string) => rough.includes(name) || rough.includes(escaped(name));
  const isNested = (each: Chosen) => documents.some((other) => other !== each && mentions(other, baseName(each.path)));
  const depth = ({ path }: Chosen) => path.split("/").length;
  const templates = documents.filter((each) => each.kind === "template");
  return templates.sort((a, b) =>
    Number(isNested(a)) - Number(isNested(b)) || depth(a) - depth(b) || byName(a.path, b.path)
  );
}

/**
 * A function that gives each chosen file the name that it has, or would have, in the stack. The stack's names depend on
 * where the command line or Heat's client was run, so a folder is placed by where the main template is in it.
 */
function naming(chosen: Chosen[], present: Shown[]): (each: Chosen) => string {
  const main = present.find((each) => each.kind === "template");
  const anchor = main &&
    mainCandidates(chosen).find((each) => !each.isLoose && baseName(each.path) === baseName(main.name));
  return ({ path, isLoose }) => {
    if (anchor && !isLoose) {
      const [from, to] = [anchor.path.split("/").slice(0, -1), main.name.split("/").slice(0, -1)];
      for (; !path.startsWith(`${from.join("/")}/`); from.pop()) {
        if (to.length && to.at(-1) !== "..") to.pop();
        else to.push("..");
      }
      return [...to, ...path.split("/").slice(from.length)].join("/");
    }
    const inner = isLoose ? path : path.slice(path.indexOf("/") + 1);
    const fitting = new Set(present.map(({ name }) => name).filter((name) => `/${name}`.endsWith(`/${inner}`)));
    if (fitting.size > 1 && isLoose) {
      throw new Error(
        `${path} could be any of ${[...fitting].join(", ")}. Open the one that you mean, and press Replace.`,
      );
    }
    return fitting.size === 1 ? [...fitting][0] : isLoose ? folderOf(main?.name ?? "") + path : path;
  };
}

/** Gives a document the content of a chosen file. */
export async function replace(
  store: DraftStore,
  sources: Sources | null,
  document: Document,
  file: File,
): Promise<void> {
  const bytes = await bytesOf(file.name, file);
  const isData = document.kind === "file" && (asData(bytes) === document.text || kindOf(document.text) !== "template");
  store.edit(document, isData ? asData(bytes) : asDocument(file.name, bytes), sources);
}

/** Throws after taking the others, if some of the files cannot be used. */
export async function take(
  store: DraftStore,
  sources: Sources | null,
  files: File[],
  missing: Missing[],
): Promise<void> {
  const problems: string[] = [];
  const noted = (error: Error) => void problems.push(error.message);
  const read = files.filter((file) => !file.webkitRelativePath.includes("/.git/")).map((file) =>
    classified(file).catch(noted)
  );
  const chosen = (await Promise.all(read)).filter((each) => each !== undefined);
  const present = documentsWith(store.draft.peek().edits, sources);
  const nameOf = naming(chosen, present);
  const [spare, offered, used] = [new Map(store.spare.peek()), new Map<Chosen, Document>(), new Set<Kind>()];

  async function takeOne(each: Chosen) {
    const name = nameOf(each);
    const namesakes = present.filter((document) => document.name === name);
    for (const document of namesakes) {
      await replace(store, sources, document, each.file);
      used.add(document.kind);
    }
    if (namesakes.length) return;
    spare.set(name, each.file);
    if (each.kind === "file" || missing.some((wanted) => baseName(wanted.name) === baseName(name))) return;
    const document = { kind: each.kind, name, text: asDocument(each.path, await bytesOf(each.path, each.file)) };
    // A folder may hold alternative environments, one for each deployment, so those wait to be chosen.
    if (each.kind === "environment" && each.isLoose) {
      store.edit(document, document.text, sources);
      spare.delete(name);
    } else offered.set(each, document);
  }

  for (const each of chosen) await takeOne(each).catch(noted);
  const first = mainCandidates(chosen)[0];
  const main = !used.has("template") && offered.get(first);
  if (main) {
    store.edit(main, main.text, sources);
    offered.delete(first);
    spare.delete(main.name);
  }
  const renewed = new Set([...offered.values()].map(({ name }) => name));
  store.spare.value = spare;
  store.change({
    offered: [...store.draft.peek().offered.filter(({ name }) => !renewed.has(name)), ...offered.values()],
  });
  if (problems.length) throw new Error(problems.join("\n"));
}

/** Where a missing file can be had among those that were chosen. A file that was chosen alone fits any folder. */
export function sourceOf(store: DraftStore, { name }: Missing): File | Document | undefined {
  const isAlone = (file: File) => !file.webkitRelativePath && file.name === baseName(name);
  const spare = store.spare.value;
  return spare.get(name) ?? store.draft.value.offered.find((each) => each.name === name) ??
    [...spare.values()].find(isAlone);
}

/** Adds the mentioned files that are among the chosen ones. */
export async function supply(store: DraftStore, sources: Sources | null, missing: Missing[]): Promise<void> {
  for (const wanted of missing) {
    const [{ name, is_data }, found] = [wanted, sourceOf(store, wanted)];
    if (!found) continue;
    try {
      const bytes = found instanceof File && await bytesOf(name, found);
      const text = !bytes ? (found as Document).text : is_data ? asData(bytes) : asDocument(name, bytes);
      store.edit({ kind: "file", name }, text, sources);
    } finally {
      store.spare.value = new Map([...store.spare.peek()].filter(([, file]) => file !== found));
      store.change({ offered: store.draft.peek().offered.filter((each) => each.name !== name) });
    }
  }
}
