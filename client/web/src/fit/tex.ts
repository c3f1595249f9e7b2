// Fitted equations as TeX. Names and terms are the user's, so no character of theirs passes unchecked.

import type { FittedEquation, FittedTerm } from "malkus/v1/identification_pb";

const GREEK = new Set(
  `alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi
   chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega`.split(/\s+/),
);
const TOKEN = /(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|[\p{L}_][\p{L}\p{N}_.]*|\*\*|\S/giu;

function upright(text: string): string {
  const escaped = text.replace(
    /[^\p{L}\p{N}.]/gu,
    (sign) => `{\\char${sign.codePointAt(0) ?? 63}}`,
  );
  return `\\text{${escaped}}`;
}

/** "omega" is the Greek letter, and the "cm" of "x_cm" a subscript. */
function nameTex(name: string): string {
  const [, head = "", tail] = /^(.+?)(?:_(.+)|(\d+))?$/u.exec(name) ?? [];
  const letter = GREEK.has(head) ? `\\${head}` : /^\p{L}$/u.test(head) ? head : undefined;
  if (letter === undefined) return upright(name);
  const subscript = tail ?? name.slice(head.length);
  return subscript ? `{${letter}}_{${upright(subscript)}}` : `{${letter}}`;
}

function numberTex(value: number): string {
  if (value >= 1e-3 && value < 9999.5) return value.toPrecision(4);
  const [digits = "", power] = value.toExponential(3).split("e");
  return `${digits} \\times 10^{${Number(power)}}`;
}

/** Products lose their stars and powers are raised. The rest stays as it is written. */
function expressionTex(expression: string): string {
  const tokens = [...(expression.match(TOKEN) ?? [])];
  const atom = (bare: boolean): string => {
    const token = tokens.shift() ?? "";
    if (token === "(") return bare ? sequence() : `(${sequence()})`;
    if (token === "*") return /^[\d.]/.test(tokens[0] ?? "") ? " \\cdot " : "\\,";
    if (token === "**" || token === "^") return `{}^{${atom(true)}}`;
    if (token === "-" && bare) return `-${atom(false)}`;
    if (/^(?:and|or|not)$/.test(token)) return `\\;${upright(token)}\\;`;
    if (/^[\p{L}_]/u.test(token))
      return tokens[0] === "(" ? upright(token) + atom(false) : nameTex(token);
    if (/^[\d.]+e/i.test(token)) return `(${token.replace(/e/i, " \\times 10^{")}})`;
    return /^(?:[\d.]+|[-+/,<>=[\]])$/.test(token) ? token : upright(token);
  };
  const sequence = (): string => {
    let tex = "";
    while (tokens.length > 0 && tokens[0] !== ")") tex += atom(false);
    tokens.shift();
    return tex;
  };
  return sequence();
}

function termTex({ name, coefficient }: FittedTerm, position: number): string {
  const sign = coefficient < 0 ? "-" : position > 0 ? "+" : "";
  const size = numberTex(Math.abs(coefficient));
  if (name === "1") return `${sign} ${size}`;
  let outermost = name.replace(TOKEN, (token) => (/^[\d.]/.test(token) ? "0" : token));
  while (/\([^()]*\)/.test(outermost)) outermost = outermost.replace(/\([^()]*\)/g, "_");
  const needsBrackets = /[-+<>=]|^[\d.]|\b(?:and|or|not)\b/.test(outermost);
  return `${sign} ${size}\\,${expressionTex(needsBrackets ? `(${name})` : name)}`;
}

export function equationTex({ state, terms }: FittedEquation): { left: string; right: string } {
  return {
    left: `\\dfrac{\\mathrm{d}${nameTex(state)}}{\\mathrm{d}t}`,
    right: `= ${terms.map(termTex).join(" ") || "0"}`,
  };
}
