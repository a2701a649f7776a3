// A stack's outputs. A secret one is not sent to the browser until it is asked for.

import { session } from "../api.js";
import { fill, h } from "../dom.js";
import { MASK, asText } from "../format.js";
import { empty, notice, table, value } from "../widgets.js";

function outputRow(name, output, report) {
  const cell = h("div", output.error ? notice("warned", output.error) : value(output.value));
  const isSecret = asText(output.value).includes(MASK);
  const mayRead = !isSecret || session.may_change; // A reader would only be sent the mask again.
  const revealed = async () => (isSecret ? (await report("outputs")).outputs[name] : output).value;
  const button = (label, work) => {
    const onclick = (event) => work(event.target).catch((error) => fill(cell, notice("failed", error.message)));
    return h("button.small", { onclick, "data-key": `${label} ${name}` }, label);
  };
  const reveal = button("Reveal", async (self) => {
    const isShown = self.textContent === "Hide";
    fill(cell, value(isShown ? output.value : await revealed()));
    self.textContent = isShown ? "Reveal" : "Hide";
  });
  const copy = button("Copy", async (self) => {
    await navigator.clipboard.writeText(asText(await revealed()));
    self.textContent = "Copied";
    setTimeout(() => (self.textContent = "Copy"), 1500);
  });
  // Browsers offer the clipboard only to pages that came by HTTPS or from localhost.
  return [[h("strong", name), h("p.muted", output.description)], cell, h(".actions", isSecret && mayRead && reveal, navigator.clipboard && mayRead && copy)];
}

export function outputsTab({ report }) {
  const element = h("div");
  let seen;

  async function refresh() {
    const { outputs } = (await report("")).stack;
    if (seen === (seen = JSON.stringify(outputs))) return;
    const rows = Object.entries(outputs).map(([name, output]) => outputRow(name, output, report));
    const none = empty("No outputs", "A stack's outputs appear here when its operation ends.");
    fill(element, rows.length ? table(["Output", "Value", ""], rows) : none);
  }

  return { element, refresh };
}
