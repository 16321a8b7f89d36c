// How names and numbers read on the page.

export const VERDICT = "final_classify";
export const SIDES = ["real", "fake"]; // By label.

export const ACTIONS = {
  request_temporal_features: { title: "Temporal features", ask: "Measure steadiness", kind: "temporal" },
  request_spectral_features: { title: "Spectral features", ask: "Measure spectrum", kind: "spectral" },
  request_comparison: { title: "Comparison", ask: "Compare", kind: "comparison" },
  analyze_evidence: { title: "Analysis", ask: "Analyse", kind: "analysis" },
  [VERDICT]: { title: "Verdict" },
};

export const AGENTS = {
  blind: "It takes the usual steps, ignores what they show, and guesses. Any agent with skill must beat it.",
  tally: "It follows the analysis, and is as sure as the signals allow.",
  learned: "It was fitted on episodes of the train split, and sees only what you would see.",
};

export const COMPONENTS = {
  correctness: "Right label",
  confidence_calibration: "Calibration",
  trajectory_quality: "Trajectory",
  feature_utilization: "Evidence used",
  reasoning_consistency: "Reasoning",
  action_ordering: "Order of steps",
};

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
export const spaced = (name) => name.replaceAll("_", " ");
export const taskTitle = (name) => capital(spaced(name.replace(/_detection$/, "")));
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
