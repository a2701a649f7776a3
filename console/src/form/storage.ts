// Keeping unsent forms through a reload. An environment may hold passwords, so what the tab stores is encrypted, with a
// key that the server gives only to the same user's session and that the page never stores.

import { xchacha20poly1305 } from "@noble/ciphers/chacha.js";
import { bytesToHex, bytesToUtf8, hexToBytes, managedNonce, utf8ToBytes } from "@noble/ciphers/utils.js";

const PREFIX = "calorDraft ";
const cipher = (key: string) => managedNonce(xchacha20poly1305)(hexToBytes(key));

/** The drafts of this page's life, with their secrets. */
export const inMemory = new Map<string, unknown>();

/** Returns false if the browser has no room. */
export function keep(name: string, key: string, content: unknown): boolean {
  sessionStorage.removeItem(PREFIX + name);
  try {
    if (content) {
      sessionStorage.setItem(PREFIX + name, bytesToHex(cipher(key).encrypt(utf8ToBytes(JSON.stringify(content)))));
    }
    return true;
  } catch {
    return false;
  }
}

export function recall<T>(name: string, key: string): T | null {
  try {
    return JSON.parse(bytesToUtf8(cipher(key).decrypt(hexToBytes(sessionStorage.getItem(PREFIX + name) ?? ""))));
  } catch {
    return null; // There is none, or the server's key has been changed.
  }
}

export function forgetDrafts(): void {
  inMemory.clear();
  for (const name of Object.keys(sessionStorage)) if (name.startsWith(PREFIX)) sessionStorage.removeItem(name);
}
