// The result of POST /detect in plain words, with a player that follows the timeline.

import { gradeCell } from "../charts.js";
import { html, withCode } from "../dom.js";
import { roundTogether } from "../rounding.js";
import { CHANNELS, capital, chance, clock, readingText, spaced } from "../words.js";
import { during, envelopes, timeline } from "./timeline.js";

const FINDINGS = {
  synthetic: {
    title: "Synthetic",
    meaning:
      "Some of this speech resembles a generator that the detector knows. " +
      "A human voice can be flagged too, so confirm it another way.",
  },
  no_sign_of_synthesis: {
    title: "No sign of synthesis",
    meaning: "Nothing here resembles a generator that the detector knows. That does not prove that the voice is human.",
  },
  unsure: {
    title: "Unsure",
    meaning: "The evidence is too weak, or too unlike what the detector knows, to say either way.",
  },
};
const EXPLANATIONS = { all_real: "all real", all_synthetic: "all synthetic", partly_synthetic: "partly synthetic" };
const ROWS_SHOWN_AT_ONCE = 16;

const finding = (name) => html("span", { class: `finding-${name}` }, FINDINGS[name].title);

/** Every segment and every part that was left out, in time order. */
function partsTable({ segments, leftOut }, tools, playFrom) {
  const parts = [...segments, ...leftOut].sort((a, b) => a.start - b.start);
  const rows = parts.map((part) => {
    const button = html("button", { type: "button", onclick: () => playFrom(part.start) }, during(part));
    const cells = part.kind
      ? html("td", { colspan: tools.length + 1, class: "quiet" }, `left out: ${spaced(part.kind)}`)
      : [
          html("td", { class: part.p_fake > 0.5 ? "fake" : "" }, html("b", {}, chance(part.p_fake))),
          tools.map((tool) => html("td", {}, readingText(part.readings[tool] ?? null))),
        ];
    return html("tr", {}, html("th", { scope: "row" }, button), cells);
  });
  const seconds = new Map();
  for (const { kind, start, end } of leftOut) seconds.set(kind, (seconds.get(kind) ?? 0) + end - start);
  const totals = [...seconds].map(([kind, total]) => `${spaced(kind)} ${total.toFixed(1)} s`).join(", ");
  const headings = ["Play from", "Synthetic", ...tools].map((name) => html("th", { scope: "col" }, name));
  const element = html(
    "details",
    parts.length <= ROWS_SHOWN_AT_ONCE ? { open: "" } : {},
    html(
      "summary",
      {},
      `${segments.length} segment${segments.length === 1 ? "" : "s"}. Left out: ${totals || "nothing"}.`,
    ),
    html("div", { class: "scroll" }, html("table", { class: "parts-table" }, html("tr", {}, headings), rows)),
    html(
      "small",
      {},
      "A segment's probability weighs the whole recording. Under each tool is its reading of that segment alone: the " +
        "log of a likelihood ratio, from −6 (real) to +6 (synthetic).",
    ),
  );
  const showTime = (now) =>
    parts.forEach(({ start, end }, index) =>
      rows[index].classList.toggle("playing", start <= now + 0.01 && now + 0.01 < end),
    );
  return { element, showTime };
}

/** The peaks of the audio channel that a side names. A mono side was mixed from all of them. */
function envelopeOf(side, channels) {
  if (side === "mono") return channels[0]?.map((_, step) => Math.max(...channels.map((peaks) => peaks[step])));
  return channels[{ left: 0, right: 1 }[side] ?? Number(side.split(" ")[1]) - 1];
}

function explanationsInWords({ explanations }) {
  const chances = Object.keys(EXPLANATIONS).map((name) => explanations[name]);
  const shown = roundTogether(chances, 1, 100).map((share, index) => (share > 0 && share < 1 ? share : chances[index]));
  return Object.values(EXPLANATIONS)
    .map((words, index) => `${words} ${chance(shown[index])}`)
    .join(", ");
}

function sideView(side, { result, tools, player, decoded }) {
  const own = (parts) => parts.filter((part) => part.side === side.side);
  const parts = {
    segments: own(result.segments),
    leftOut: own(result.left_out),
    duration: Math.max(result.duration, 0.001),
  };
  const playFrom = (seconds) => {
    player.currentTime = seconds;
    player.play().catch(() => {}); // The player's "error" event reports a file that cannot be played.
  };
  const [drawing, table] = [timeline(parts, playFrom), partsTable(parts, tools, playFrom)];
  player.addEventListener("timeupdate", () => [drawing, table].forEach((view) => view.showTime(player.currentTime)));
  decoded.then((channels) => drawing.showEnvelope(envelopeOf(side.side, channels) ?? []));
  return html(
    "div",
    { class: "side-of-call" },
    result.sides.length > 1 &&
      html("h3", {}, `${capital(side.side)}: `, finding(side.finding), `, ${chance(side.p_fake)}`),
    drawing.elements,
    side.channel &&
      html(
        "p",
        { class: "quiet" },
        `Judged as ${CHANNELS[side.channel] ?? side.channel}: ${explanationsInWords(side)}.`,
      ),
    table.element,
  );
}

export function resultView({ about, results: [result] }, sound, player) {
  const context = { result, tools: about.tools, player, decoded: envelopes(sound, result.duration) };
  const key = (kind, words) => html("li", { class: kind }, words);
  return {
    summary: [
      html("h3", { id: "finding" }, finding(result.finding)),
      html("p", {}, FINDINGS[result.finding].meaning),
      result.warnings.map((warning) => html("p", { class: "warning" }, withCode(capital(warning)))),
      html(
        "dl",
        { class: "grades" },
        gradeCell(
          "Chance of synthesis",
          html("span", { id: "p-fake" }, chance(result.p_fake)),
          `${chance(result.prior)} before measuring`,
        ),
        gradeCell("Flagged from", chance(result.threshold), "the threshold"),
      ),
      html("h4", {}, "What it cannot tell you"),
      html("p", { class: "quiet", id: "limits" }, withCode(about.notice)),
      html("small", {}, `Case set: ${about.data}, version ${about.fingerprint}. Length: ${clock(result.duration, 1)}.`),
    ],
    sides: [
      html(
        "ul",
        { class: "legend", "aria-label": "Key to the timeline" },
        key("fake", "likelier synthetic than not"),
        key("real", "any other segment"),
        key("left-out", "left out, and not judged"),
      ),
      result.sides.map((side) => sideView(side, context)),
    ],
  };
}
