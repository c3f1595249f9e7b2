// Typesets the TeX that the server gives.

import katex from "katex";
import { useLayoutEffect, useRef } from "preact/hooks";

/** KaTeX lacks this one of LaTeX's commands. The server writes it only in text. */
const macros = { "\\ensuremath": "$#1$" };

/**
 * KaTeX lets a line break only between its "bases", and ends each with an operator. A number at the
 * start of a line would then seem to have no sign, so each operator moves to the base after it.
 * A power of ten stays with its digits.
 */
function breakBeforeOperators(host: HTMLElement): void {
  for (const base of host.querySelectorAll(".katex-html > .base")) {
    const space = base.lastElementChild;
    const operator = space?.matches(".mspace") ? space.previousElementSibling : undefined;
    const strut = base.nextElementSibling?.querySelector(":scope > .strut");
    if (!space || !strut || !operator?.matches(".mbin")) continue;
    if (operator.textContent === "×") strut.after(...base.children);
    else strut.after(operator, space);
    if (base.childElementCount === 0) base.remove();
  }
}

function Tex({ tex }: { tex: string }) {
  const host = useRef<HTMLSpanElement>(null);
  useLayoutEffect(() => {
    const options = { macros, maxExpand: Infinity, throwOnError: false, strict: false };
    if (!host.current) return;
    katex.render(`\\displaystyle ${tex}`, host.current, options);
    breakBeforeOperators(host.current);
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
