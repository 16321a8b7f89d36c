// How names and numbers read on the page.

export const VERDICT = "final_classify";
export const MEASURE = "measure";
export const PLANNER = "planner";
export const SIDES = ["real", "fake"]; // By label.

export const ACTIONS = {
  request_temporal_features: { title: "Temporal features", ask: "Measure steadiness", kind: "temporal" },
  request_spectral_features: { title: "Spectral features", ask: "Measure spectrum", kind: "spectral" },
  request_comparison: { title: "Comparison", ask: "Compare", kind: "comparison" },
  analyze_evidence: { title: "Analysis", ask: "Analyse", kind: "analysis" },
  [VERDICT]: { title: "Verdict" },
};

export const GAME_TITLES = { cases: "Cases", classic: "Classic" };

// The reference agents of each game.
export const AGENTS = {
  cases: {
    blind: "It measures nothing and states even odds, which earns exactly 0. Any agent with skill must beat it.",
    exhaustive: "It buys as many readings as are allowed, the most accurate tool first, whatever they cost.",
    fixed: "It follows the best plan that ignores what it sees, chosen on the train split for this channel and length.",
    [PLANNER]:
      "It buys the reading with the best expected gain for its price, and stops when going on is not worth it.",
  },
  classic: {
    blind: "It takes the usual steps, ignores what they show, and guesses. Any agent with skill must beat it.",
    tally: "It follows the analysis, and is as sure as the signals allow.",
    learned: "It was fitted on episodes of the train split, and sees only what you would see.",
  },
};

export const CHANNELS = { clean: "clean audio", compressed: "compressed audio", phonecall: "a telephone call" };

// Name, unit, meaning.
export const MEASURES = {
  jitter: ["Jitter", "", "wobble in pitch"],
  shimmer: ["Shimmer", "", "wobble in loudness"],
  hnr: ["HNR", " dB", "tone against noise"],
  zcr: ["Zero crossings", ""],
  spectral_centroid: ["Centroid", " Hz"],
  spectral_bandwidth: ["Bandwidth", " Hz"],
  spectral_rolloff: ["Roll-off", " Hz"],
  rms: ["Level (RMS)", ""],
  similarity_differential: ["Similarity", "", "to real, less to fake"],
};

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text) => capital(text).replace(/(?<![.?])$/, ".");
export const spaced = (name) => name.replaceAll("_", " ");
export const taskTitle = (name) => capital(spaced(name.replace(/_detection$/, "")));
export const actionTitle = ({ action_type, tool, segment }) =>
  tool ? `${tool} on segment ${segment}` : (ACTIONS[action_type]?.title ?? capital(spaced(action_type)));
export const measureName = (name) =>
  MEASURES[name]?.[0] ?? spaced(name).replace("mfcc", "MFCC").replace("std", "spread");

const format = (options) => {
  const formatter = new Intl.NumberFormat("en", options);
  return (number) => formatter.format(number).replace("-", "−");
};
const hundredths = { minimumFractionDigits: 2, maximumFractionDigits: 2 };

export const fixed = format(hundredths);
export const signed = format({ ...hundredths, signDisplay: "exceptZero" });
export const brief = format({ maximumSignificantDigits: 3 });
export const percent = format({ style: "percent" });
export const exact = format({ maximumFractionDigits: 4 });
export const price = format({ maximumSignificantDigits: 4 });

// Rewards and grades have three decimals. They are rounded as classic/score.js rounds the parts of a score.
const inThousandths = (options) => {
  const formatted = format({ minimumFractionDigits: 3, maximumFractionDigits: 3, ...options });
  return (number) => formatted(Math.round(1000 * number) / 1000);
};
export const amount = inThousandths({});
export const signedAmount = inThousandths({ signDisplay: "exceptZero" });

// A user's prices may be finer than thousandths.
export const cost = format({ minimumFractionDigits: 3, maximumFractionDigits: 6, signDisplay: "negative" });

const tenths = format({ minimumFractionDigits: 1, maximumFractionDigits: 1, signDisplay: "exceptZero" });
export const readingText = (value) => (value === null ? "no value" : tenths(value));

/** A probability, which is never rounded to certainty. */
export function chance(probability) {
  if (probability > 0 && probability < 0.01) return "<1%";
  return probability > 0.99 && probability < 1 ? ">99%" : percent(probability);
}

/** A time as M:SS. */
export function clock(seconds, decimals = 0) {
  const rounded = Number(seconds.toFixed(decimals));
  return `${Math.floor(rounded / 60)}:${(rounded % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0")}`;
}
