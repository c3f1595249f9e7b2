// Files' names, which may have folders.

/** Without "." and, where it can, "..". */
export function normalPath(path: string): string {
  const parts: string[] = [];
  for (const part of path.split("/")) {
    if (part === ".." && parts.length > 0 && parts.at(-1) !== "..") parts.pop();
    else if (part !== "." && part !== "") parts.push(part);
  }
  return (path.startsWith("/") ? "/" : "") + parts.join("/");
}

/** The file that another one means by this path. */
export function pathFrom(importer: string, written: string): string {
  return normalPath(written.startsWith("/") ? written : importer.replace(/[^/]*$/, "") + written);
}

export function withoutFolder(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** "pump" for "parts/pump.yaml". */
export function stemOf(path: string): string {
  return withoutFolder(path).replace(/\.[^.]*$/, "");
}

/** The name, or else the first of "NAME-2.yaml", "NAME-3.yaml", ... that is free. */
export function freeName(name: string, isFree: (name: string) => boolean): string {
  for (let copy = 1; ; ++copy) {
    const candidate = copy === 1 ? name : name.replace(/(\.[^./]*)?$/, `-${copy}$1`);
    if (isFree(candidate)) return candidate;
  }
}
