// Telling what each chosen file is, and which name it has in the stack. The stack's names depend on where the command
// line or Heat's client was run, and the browser knows no path above a chosen folder.

import { baseName, byName } from "../format.ts";
import type { Kind } from "../widgets/Documents.tsx";
import { asDocument, bytesOf, kindOf, MOST_BYTES } from "./reading.ts";

const MAY_BE_DOCUMENT = /\.(ya?ml|json|template|env|hot)$/i;

export interface Chosen {
  file: File;
  path: string;
  /** False for a file of a chosen folder. */
  isLoose: boolean;
  kind: Kind;
  /** The keys and values of a template or an environment. */
  scalars: string[];
}

/** A rough reading of YAML or JSON, which is enough to tell the files that it mentions. */
function scalarsOf(text: string): string[] {
  const unescaped = text.replace(/\\u([0-9a-f]{4})/gi, (_, code) => String.fromCharCode(parseInt(code, 16)));
  const parts = unescaped.replace(/(^|\s)#.*/g, "\n").split(/:\s|\s-\s|[\n"',{}[\]]/);
  return parts.map((part) => part.trim()).filter((part) => part && part !== ":");
}

export async function classified(file: File): Promise<Chosen> {
  const [path, isLoose] = [file.webkitRelativePath || file.name, !file.webkitRelativePath];
  const isRead = isLoose || (MAY_BE_DOCUMENT.test(path) && file.size <= MOST_BYTES);
  const text = isRead ? asDocument(path, await bytesOf(path, file), false) : "";
  const kind = kindOf(text);
  return { file, path, isLoose, kind, scalars: kind === "file" ? [] : scalarsOf(text) };
}

/** What a template reads with `get_file` is data, even if it has a key such as `parameters`. */
export function withDataKnown(chosen: Chosen[]): Chosen[] {
  const read = chosen.flatMap(({ scalars }) => scalars.filter((_, at) => scalars[at - 1] === "get_file"));
  const data = new Set(read.map(baseName));
  return chosen.map((each) => data.has(baseName(each.path)) ? { ...each, kind: "file" } : each);
}

export const mentionsOf = ({ scalars }: Chosen): Set<string> => new Set(scalars.map(baseName));

/** The templates, outermost first. */
export function mainCandidates(chosen: Chosen[]): Chosen[] {
  const documents = chosen.filter((each) => each.kind !== "file");
  const mentions = documents.map(mentionsOf);
  const nested = new Set(
    documents.filter(({ path }, at) => mentions.some((names, other) => other !== at && names.has(baseName(path)))),
  );
  const depth = ({ path }: Chosen) => path.split("/").length;
  return documents.filter((each) => each.kind === "template").sort((a, b) =>
    Number(nested.has(a)) - Number(nested.has(b)) || depth(a) - depth(b) || byName(a.path, b.path)
  );
}

const folderOf = (path: string): string => path.slice(0, path.lastIndexOf("/") + 1);
const endsIn = (name: string, path: string): boolean => `/${name}`.endsWith(`/${path}`);

/** A chosen path, and the name that the stack has for it. */
type Anchor = [path: string, name: string];

function nameBeside(anchor: Anchor, path: string): string {
  const [from, to] = anchor.map((each) => each.split("/").slice(0, -1));
  for (; !path.startsWith(`${from.join("/")}/`); from.pop()) {
    if (to.length && to.at(-1) !== "..") to.pop();
    else to.push("..");
  }
  return [...to, ...path.split("/").slice(from.length)].join("/");
}

/** Puts a folder where the most of its files have names that are known, and then where its own name fits too. */
function anchorOf(chosen: Chosen[], main: string | undefined, names: Set<string>): Anchor | undefined {
  const byBase = Map.groupBy(names, baseName);
  const known = [...new Set([...mainCandidates(chosen), ...chosen])].filter(({ path }) => byBase.has(baseName(path)));
  const anchors = known.flatMap(({ path, kind }) =>
    byBase.get(baseName(path))!
      .filter((name) => endsIn(name, path.slice(path.indexOf("/") + 1)) || (kind === "template" && name === main))
      .map((name): Anchor => [path, name])
  );
  const scored = [...Map.groupBy(anchors, (anchor) => nameBeside(anchor, chosen[0].path)).values()].map(([anchor]) => ({
    anchor,
    matches: known.filter(({ path }) => names.has(nameBeside(anchor, path))).length,
    isNamesake: Number(endsIn(anchor[1], anchor[0])),
  }));
  return scored.sort((a, b) => b.matches - a.matches || b.isNamesake - a.isNamesake)[0]?.anchor;
}

/** Heat's client sends no name for the template, but the URLs of the files that it mentions tell where it was. */
function folderFromUrls(template: Chosen | undefined, names: Set<string>): string {
  const paths = template?.scalars.filter((each) => each.includes(".")).map((each) => each.replace(/^\.\//, "")) ?? [];
  for (const name of names) {
    const path = name.includes("://") && paths.find((path) => name.endsWith(`/${path}`));
    if (path) return name.slice(0, -path.length);
  }
  return "";
}

/**
 * A function that gives each chosen file the name that it has, or would have, in the stack. `present` are the names of
 * the stack's documents, of which `main` is the template's, and `missing` are those that it lacks.
 */
export function naming(
  chosen: Chosen[],
  main: string | undefined,
  present: string[],
  missing: string[],
): (each: Chosen) => string {
  if (!chosen[0]?.isLoose) {
    const anchor = anchorOf(chosen, main, new Set([...present, ...missing]));
    return ({ path }) => anchor ? nameBeside(anchor, path) : path;
  }
  const names = new Set(present);
  const folder = folderOf(main ?? "") || folderFromUrls(mainCandidates(chosen)[0], names);
  return ({ path }) => {
    const fitting = [...names].filter((name) => endsIn(name, path));
    if (fitting.length < 2) return fitting[0] ?? folder + path;
    throw new Error(`${path} could be any of ${fitting.join(", ")}. Open the one that you mean, and press Replace.`);
  };
}
