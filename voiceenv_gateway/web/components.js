// The six parts of a score.

import { barRow, meter } from "./charts.js";
import { html } from "./dom.js";
import { COMPONENTS, fixed, spaced } from "./words.js";

/** Each part's weight as a track, filled with what was earned of it, if that is known. */
export function componentBars(weights, earned, widest = Math.max(...Object.values(weights))) {
  const rows = Object.entries(weights).map(([name, weight]) => {
    const points = earned && earned[name] * weight;
    const bars = meter([earned ? "track" : "range", 0, weight / widest], earned && ["", 0, points / widest]);
    const value = earned ? [fixed(points), html("small", {}, ` of ${fixed(weight)}`)] : fixed(weight);
    return barRow(COMPONENTS[name] ?? spaced(name), bars, value);
  });
  return html("ul", { class: "bars" }, rows);
}
