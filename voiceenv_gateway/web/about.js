// The foot of the page: how to connect, and what the dataset is.

import { byId, html, replace } from "./dom.js";

export function showAbout({ dataset, rules_version, actions }) {
  const base = new URL(".", location.href).href.replace(/\/$/, "");
  const ways = {
    Python: `VoiceAuthenticityEnv("clean_detection", target="${base}")`,
    curl: `curl -c jar -X POST ${base}/reset\ncurl -b jar -c jar ${base}/step -d '{"action_type": "${actions[0].name}"}'`,
    OpenEnv: `GenericEnvClient(base_url="${base}")`,
    MCP: `${base}/mcp`,
  };
  const row = ([name, code]) => [html("dt", {}, name), html("dd", {}, html("code", {}, code))];
  replace(byId("connect"), Object.entries(ways).map(row));

  const splits = dataset.splits.map(
    (split) => `${split.name} has ${split.real_clips} real and ${split.fake_clips} fake clips`,
  );
  replace(
    byId("dataset"),
    html(
      "p",
      {},
      html("b", {}, `Dataset ${dataset.name}`),
      ` (${dataset.fingerprint}): ${splits.join("; ")}. ${dataset.description}`,
    ),
    html("p", {}, `The charts draw each class from the train split. Rules version ${rules_version}.`),
  );
}
