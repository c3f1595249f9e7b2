#pragma once

namespace malkus::cli {

// The style sheet of an HtmlPage.
inline constexpr char kPageStyle[] = R"css(
:root {
  color-scheme: light dark;
  --page: #f6f7f9; --card: #fff; --ink: #1c2430; --muted: #5b6675; --line: #e1e5eb;
  --grid: #e9ecf1; --axis: #aab2bf; --accent: #0072b2;
  --good: #00795a; --doubtful: #a86500; --bad: #c0392b;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #10141a; --card: #181e27; --ink: #e6eaf0; --muted: #9aa5b5; --line: #2a3340;
    --grid: #242c38; --axis: #4d5968; --accent: #5db7f0;
    --good: #45d0a2; --doubtful: #f0b440; --bad: #ff7d70;
  }
  .stroke0 { stroke: #5db7f0; }
  .stroke1 { stroke: #ff9350; }
  .stroke2 { stroke: #45d0a2; }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--ink); font: 16px/1.55 system-ui, sans-serif; }
main { max-width: 1040px; margin: 0 auto; padding: 48px 20px 72px; overflow-wrap: break-word; }
.brand { color: var(--accent); font-size: 13px; font-weight: 700; letter-spacing: .14em;
         text-transform: uppercase; }
h1 { margin: 4px 0 12px; font-size: clamp(26px, 4.5vw, 38px); line-height: 1.15;
     letter-spacing: -.02em; }
header p { color: var(--muted); font-size: 18px; }
h2 { margin: 48px 0 8px; font-size: 23px; letter-spacing: -.01em; }
h3 { margin: 0 0 10px; color: var(--muted); font-size: 13px; letter-spacing: .05em;
     text-transform: uppercase; }
p, ul { max-width: 48em; margin: 0 0 16px; }
code, pre { font: .88em/1.6 ui-monospace, "DejaVu Sans Mono", monospace; }
.card, pre { margin: 0 0 16px; padding: 16px 18px; background: var(--card);
             border: 1px solid var(--line); border-radius: 10px; }
pre, .table, .wide { overflow-x: auto; }
.tiles, .side-by-side { display: grid; gap: 16px; margin: 0 0 16px; }
.tiles { grid-template-columns: repeat(auto-fit, minmax(160px, 1fr)); margin-top: 28px;
         color: var(--muted); font-size: 14px; line-height: 1.35; }
.tiles .card, .side-by-side > * > .card { height: 100%; margin: 0; }
.tiles strong { display: block; margin-bottom: 4px; color: var(--ink); font-size: 28px;
                letter-spacing: -.02em; }
.good strong { color: var(--good); }
.doubtful strong { color: var(--doubtful); }
.bad strong { color: var(--bad); }
.flagged { color: var(--doubtful); font-weight: 700; }
.side-by-side { grid-template-columns: repeat(auto-fit, minmax(min(100%, 320px), 1fr)); }
figcaption { margin-top: 8px; color: var(--muted); font-size: 14px; }
.plot { display: block; width: 100%; height: auto; fill: var(--muted); }
.wide .plot { min-width: 640px; }
.plot .paper { fill: none; }
.plot .grid { stroke: var(--grid); }
.plot .axis { stroke: var(--axis); }
.plot .label { fill: var(--ink); }
.table { padding: 6px 18px; }
table { width: 100%; border-collapse: collapse; font-size: 15px; }
th, td { padding: 7px 10px; text-align: left; }
th { color: var(--muted); font-size: 13px; }
td { border-top: 1px solid var(--line); }
.number { text-align: right; font-variant-numeric: tabular-nums; }
td.number, .equation span { white-space: nowrap; }
.equation, var { font-family: "STIX Two Text", Cambria, "Times New Roman", serif; }
var { font-size: 1.12em; line-height: 1; }
.equation { padding: 4px 0 4px 2em; text-indent: -2em; font-size: 19px; }
.equation var { font-size: 1em; }
sup { line-height: 0; }
@media print { body { background: none; } .card { break-inside: avoid; } }
)css";

}  // namespace malkus::cli
