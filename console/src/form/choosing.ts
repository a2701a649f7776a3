// Taking files from the user's disk into a draft. A file leaves the browser only if it is the template, an environment
// in use, or something that the server finds mentioned in those.

import type { Sources } from "../api/types.ts";
import { baseName } from "../format.ts";
import type { Document } from "../widgets/Documents.tsx";
import { documentsWith, type DraftStore, type Edit } from "./draft.ts";
import { type Chosen, classified, mainCandidates, mentionsOf, naming, withDataKnown } from "./placing.ts";
import { asData, asDocument, bytesOf, kindOf } from "./reading.ts";

export interface Missing {
  name: string;
  is_data: boolean;
}

/**
 * Gives the draft a template. The one that it replaces, and the files that were added for that, are set aside and not
 * sent. Each such file comes back if the new template mentions it.
 */
export function setTemplate(store: DraftStore, sources: Sources | null, template: Document): void {
  const { edits, offered } = store.draft.peek();
  const added = edits.filter(({ kind, base }) => kind === "file" && base === null);
  const former = edits.filter(({ kind, name, text }) => kind === "template" && name !== template.name && text);
  const aside = [...former, ...added].map(({ kind, name, text }) => ({ kind, name, text: text! }));
  const renewed = new Set([template, ...aside].map(({ name }) => name));
  store.change({
    edits: edits.filter((each) => !added.includes(each)),
    offered: [...offered.filter(({ name }) => !renewed.has(name)), ...aside],
  });
  store.edit(template, template.text, sources);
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
  const text = isData ? asData(bytes) : asDocument(file.name, bytes);
  if (document.kind !== "template") store.edit(document, text, sources);
  else if (text !== document.text) setTemplate(store, sources, { ...document, text });
}

/** A folder that holds only parts of the stack may also hold a template for another part, which is not its main one. */
function isInnerFolder(replaced: Document[], others: Chosen[]): boolean {
  const mentions = others.map(mentionsOf);
  const isPart = ({ kind, name }: Document) => kind === "file" && !mentions.some((names) => names.has(baseName(name)));
  return replaced.length > 0 && replaced.every(isPart);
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
  const chosen = withDataKnown((await Promise.all(read)).filter((each) => each !== undefined));
  const present = documentsWith(store.draft.peek().edits, sources);
  const namesOf = (documents: { name: string }[]) => documents.map(({ name }) => name);
  const main = present.find(({ kind }) => kind === "template");
  const nameOf = naming(chosen, main?.name, namesOf(present), namesOf(missing));
  const [spare, offered] = [new Map(store.spare.peek()), new Map<Chosen, Document>()];
  const replaced = new Map<Document, File>();

  async function takeOne(each: Chosen) {
    const name = nameOf(each);
    const namesakes = present.filter((document) => document.name === name);
    for (const document of namesakes) replaced.set(document, each.file);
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
  // The template comes last, since it sets aside the files as they are by then.
  for (const document of present.filter((each) => replaced.has(each)).reverse()) {
    await replace(store, sources, document, replaced.get(document)!).catch(noted);
  }
  const [first, folder] = [mainCandidates(chosen)[0], chosen.find((each) => !each.isLoose)?.path.split("/")[0]];
  const isKept = (main && replaced.has(main)) || (folder && isInnerFolder([...replaced.keys()], [...offered.keys()]));
  const template = !isKept && offered.get(first);
  if (template) {
    setTemplate(store, sources, template);
    offered.delete(first);
    spare.delete(template.name);
  } else if (folder && !replaced.size && !offered.size && !missing.some(({ name }) => spare.has(name))) {
    problems.push(`Nothing in ${folder} is a template, an environment or a file that they mention.`);
  }
  const renewed = new Set([...offered.values()].map(({ name }) => name));
  store.spare.value = spare;
  store.change({
    offered: [...store.draft.peek().offered.filter(({ name }) => !renewed.has(name)), ...offered.values()],
  });
  if (problems.length) throw new Error(problems.join("\n"));
}

/** Where a missing file can be had among those that were chosen. A file that was chosen alone fits any folder. */
export function sourceOf(store: DraftStore, name: string): File | Document | undefined {
  const isAlone = (file: File) => !file.webkitRelativePath && file.name === baseName(name);
  const [spare, { edits, offered }] = [store.spare.value, store.draft.value];
  // A file that the user has just removed stays removed.
  if (edits.some((each) => each.kind === "file" && each.name === name)) return undefined;
  return spare.get(name) ?? [...spare.values()].find(isAlone) ?? offered.find((each) => each.name === name);
}

/** Adds the mentioned files that are among the chosen ones. Throws after adding the others, if some cannot be read. */
export async function supply(store: DraftStore, missing: Missing[]): Promise<void> {
  const found = new Map(missing.map((wanted) => [sourceOf(store, wanted.name), wanted]));
  found.delete(undefined);
  if (!found.size) return;
  const problems: string[] = [];

  async function editOf(source: File | Document, { name, is_data }: Missing): Promise<Edit> {
    const bytes = source instanceof File && await bytesOf(name, source);
    const text = !bytes ? (source as Document).text : is_data ? asData(bytes) : asDocument(name, bytes);
    return { kind: "file", name, text, base: null };
  }

  const reading = [...found].map(([source, wanted]) =>
    editOf(source!, wanted).catch((error) => void problems.push(error.message))
  );
  // The draft may have gained a file, or been discarded, in the meantime.
  const added = (await Promise.all(reading)).flatMap((each) => each && sourceOf(store, each.name) ? each : []);
  const [{ edits, offered }, names] = [store.draft.peek(), new Set([...found.values()].map(({ name }) => name))];
  store.spare.value = new Map([...store.spare.peek()].filter(([, file]) => !found.has(file)));
  // One change for them all, since each change encrypts the whole draft.
  store.change({ edits: [...edits, ...added], offered: offered.filter(({ name }) => !names.has(name)) });
  if (problems.length) throw new Error(problems.join("\n"));
}
