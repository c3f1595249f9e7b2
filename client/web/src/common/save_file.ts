/** Hands the content to the browser as a download. */
export function saveFile(name: string, content: Blob): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(content);
  link.download = name;
  link.click();
  // No event says when the browser has opened the address.
  setTimeout(() => {
    URL.revokeObjectURL(link.href);
  }, 60_000);
}
