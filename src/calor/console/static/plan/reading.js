// Reading chosen files as the command line reads them, and finding the files that a document mentions.

export const MOST_BYTES = 16 * 1024 * 1024;
// A quoted text, a comment or a plain scalar, in YAML or JSON.
const TOKEN = /"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|#.*|((?:[^\s"',:[\]{}#-]|-\S)(?:[^\n,:[\]{}#]|(?<=\S)#)*)/g;

export async function bytesOf(path, file) {
  if (file.size > MOST_BYTES) throw new Error(`${path} is larger than ${MOST_BYTES / 2 ** 20} MB.`);
  return new Uint8Array(await file.arrayBuffer().catch(() => Promise.reject(new Error(`${path} cannot be read. If it has changed, choose it again.`))));
}

/**
 * Decodes a template or an environment. Without `fatal`, bad bytes are replaced, which is enough to detect its kind.
 */
export function asDocument(path, bytes, fatal = true) {
  const encoding = bytes[0] === 0xff || bytes[1] === 0 ? "utf-16le" : bytes[0] === 0xfe || bytes[0] === 0 ? "utf-16be" : "utf-8";
  try {
    return new TextDecoder(encoding, { fatal }).decode(bytes);
  } catch {
    throw new Error(`${path} is not UTF-8 or UTF-16. Save it as UTF-8.`);
  }
}

/**
 * Encodes a file as Heat's client does: unchanged if it is UTF-8, else as lines of base64. Any other encoding would
 * count as a change, and could replace a server.
 */
export function asData(bytes) {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")).replace(/.{1,76}/g, "$&\n");
  }
}

function unescaped(text) {
  try {
    return JSON.parse(`"${text}"`);
  } catch {
    return text;
  }
}

function beside(origin, name) {
  const steps = origin.split("/").slice(0, -1);
  for (const step of name.split("/")) {
    if (step === "..") steps.pop();
    else if (step !== ".") steps.push(step);
  }
  return steps.join("/");
}

/** Yields `[path, isData]` for each value that follows `get_file` (data) or has a template's extension. */
export function* mentioned(origin, text) {
  let before = "";
  for (const [, double, single, plain] of text.matchAll(TOKEN)) {
    const value = double === undefined ? (single ?? plain?.trim()) : unescaped(double);
    if (value === undefined) continue;
    if (before === "get_file" || /\.(ya?ml|template|json)$/.test(value)) yield [beside(origin, value), before === "get_file"];
    before = value;
  }
}
