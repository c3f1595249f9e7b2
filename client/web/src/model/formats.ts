// Files that are not YAML: SBML, and workbooks and arrays that hold a table's numbers.

export function isSbml(text: string): boolean {
  return /^\s*</.test(text);
}

export function isBinary(name: string): boolean {
  return /\.(?:xlsx|npy)$/i.test(name);
}

/** The browser keeps only text, so a binary file is kept in base 64. */
export function binaryAsText(bytes: Uint8Array): string {
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

export function bytesOf(name: string, text: string): Uint8Array<ArrayBuffer> {
  return isBinary(name) && text.length % 4 === 0 && /^[A-Za-z\d+/]*={0,2}$/.test(text)
    ? Uint8Array.from(atob(text), (character) => character.charCodeAt(0))
    : new TextEncoder().encode(text);
}
