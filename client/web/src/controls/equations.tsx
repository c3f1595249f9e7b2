// Typesets the TeX that the server gives.

import katex from "katex";
import { useLayoutEffect, useRef } from "preact/hooks";

/** KaTeX lacks this one of LaTeX's commands. The server writes it only in text. */
const macros = { "\\ensuremath": "$#1$" };

function Tex({ tex }: { tex: string }) {
  const host = useRef<HTMLSpanElement>(null);
  useLayoutEffect(() => {
    const options = { macros, maxExpand: Infinity, throwOnError: false, strict: false };
    if (host.current) katex.render(`\\displaystyle ${tex}`, host.current, options);
  }, [tex]);
  return <span ref={host} />;
}

export function Equations({ lines }: { lines: string[] }) {
  return (
    <div class="equations">
      {lines.map((tex) => (
        <Tex tex={tex} />
      ))}
    </div>
  );
}
