// The bundles, and what validation found of each.

import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { ago, counted, number, whole } from "./format.js";
import { badge, empty, live, notice, panel, table } from "./parts.js";

const roleOf = (bundle) => bundle.role.replace("BUNDLE_ROLE_", "").toLowerCase();

function quality(bundle) {
  if (!bundle?.quality.length) return empty("No quality report", bundle ? "There were too few users to validate on." : "Training makes one.");
  return table(["Measure", "Mean", "Standard error"], bundle.quality.map(({ name, mean, error }) => [name, number(mean), `± ${number(error)}`]));
}

function shelf(bundles) {
  if (!bundles.length) return empty("Nothing has been trained", "Feeds come from popular, fresh and drawn items until you run ", h("code", "palate train"), ".");
  return table(["Bundle", "Role", "Trained", "Log position"], bundles.map((bundle) => [
    h("code", bundle.name),
    bundle.problem ? badge("damaged", "bad") : badge(`${roleOf(bundle)}${bundle.served ? ", serving" : ""}`, bundle.served ? "good" : ""),
    bundle.createTime ? ago(bundle.createTime) : "–",
    whole(bundle.logPosition),
  ]));
}

export function bundles(signal) {
  return live(signal, 10, async (body) => {
    const [{ bundles, rolledBack }, status] = await Promise.all([call("ListBundles"), call("GetStatus")]);
    fill(body,
      status.settingsError && notice(`the settings file was refused: ${status.settingsError}`, "warn"),
      rolledBack && notice("an earlier bundle was made current, so scheduled training waits for a `palate train`", "warn"),
      Number(status.markedItems) > 0 && notice(`${counted(status.markedItems, "item")} with an image or a video that cannot be used; \`ListMarkedItems\` says why`, "warn"),
      bundles.map((bundle) => bundle.problem && notice(bundle.problem, "warn")),
      h("div.grid",
        panel("Bundles", `The catalogue has ${counted(status.items, "item")}, and the log is at ${whole(status.logPosition)}`, shelf(bundles)),
        panel("Quality report", "Of the serving bundle, on events that its training held out", quality(bundles.find((bundle) => bundle.name === status.bundle)))));
  });
}
