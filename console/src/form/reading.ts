// Reading chosen files as the command line reads them.

export const MOST_BYTES = 16 * 1024 * 1024;

export async function bytesOf(path: string, file: File): Promise<Uint8Array> {
  if (file.size > MOST_BYTES) throw new Error(`${path} is larger than ${MOST_BYTES / 2 ** 20} MB.`);
  try {
    return new Uint8Array(await file.arrayBuffer());
  } catch {
    throw new Error(`${path} cannot be read. If it has changed, choose it again.`);
  }
}

/** Decodes a template or an environment. Without `fatal`, bad bytes are replaced, which is enough to tell its kind. */
export function asDocument(path: string, bytes: Uint8Array, fatal = true): string {
  const [isLittle, isBig] = [bytes[0] === 0xff || bytes[1] === 0, bytes[0] === 0xfe || bytes[0] === 0];
  try {
    return new TextDecoder(isLittle ? "utf-16le" : isBig ? "utf-16be" : "utf-8", { fatal }).decode(bytes);
  } catch {
    throw new Error(`${path} is not UTF-8 or UTF-16. Save it as UTF-8.`);
  }
}

/**
 * Encodes a file as Heat's client does: unchanged if it is UTF-8, else as lines of base64. Any other encoding would
 * count as a change, and could replace a server.
 */
export function asData(bytes: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")).replace(/.{1,76}/g, "$&\n");
  }
}

const VERSION_KEY = "(heat_template_version|AWSTemplateFormatVersion|HeatTemplateFormatVersion)";
const TEMPLATE = new RegExp(`^[\\s{]*["']?${VERSION_KEY}\\b|"${VERSION_KEY}"`, "m");
const ENVIRONMENT =
  /^[\s{]*["']?(parameter(s|_defaults|_merge_strategies)|resource_registry|event_sinks|encrypted_param_names)["']?\s*:/m;

export const kindOf = (text: string) =>
  TEMPLATE.test(text) ? "template" : ENVIRONMENT.test(text) ? "environment" : "file";
