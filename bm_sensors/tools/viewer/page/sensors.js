// The table of sensors: each one's rate and losses, what is shown of it, and how to break it.

import { byId, cssColor, element, setText, showRefusal } from "./dom.js";
import { act } from "./link.js";

const DELAY = 0.5; // s, of the fault `delayed`

export class SensorTable {
  #rows = [];

  /** `onChoice` is called when the user shows or hides a layer. */
  constructor(layers, onChoice) {
    this.layers = layers;
    this.onChoice = onChoice;
  }

  /** List these sensors, with those of the followed entity first. */
  setSensors(sensors, focusName) {
    this.#rows = sensors.map((sensor) => this.#newRow(sensor));
    const isOwn = ({ sensor }) => Number(sensor.entity === focusName);
    const sorted = this.#rows.toSorted((a, b) => isOwn(b) - isOwn(a));
    byId("sensors").replaceChildren(...sorted.map((row) => row.box));
  }

  /** Take a frame's `sensors`. */
  update(flows) {
    flows.forEach(([rate, lost, trouble, faults], index) => {
      const row = this.#rows[index];
      row.isBroken = faults.length > 0;
      setText(row.rate, rate === null ? "–" : rate.toFixed(rate < 99.5 ? 1 : 0));
      setText(row.lost, String(lost));
      setText(row.trouble, [row.isBroken && `Fault: ${faults.join(", ")}`, trouble].filter(Boolean).join("; "));
      setText(row.button, row.isBroken ? "Mend" : "Break");
      row.box.classList.toggle("broken", row.isBroken);
    });
  }

  #newRow(sensor) {
    const type = sensor.name.includes(sensor.type) ? "" : sensor.type.replaceAll("_", " ");
    const title = `${sensor.name}: ${sensor.type}, ${sensor.rate ? `${sensor.rate} Hz` : "on events"}`;
    const name = element("span", { className: "name", title }, sensor.name, element("small", {}, type));
    const row = {
      sensor,
      rate: element("span", { className: "rate" }),
      lost: element("span", { className: "lost" }),
      button: element("button", { className: "live" }, "Break"),
      trouble: element("div", { className: "trouble" }),
    };
    const line = element("div", { className: "row" }, name, row.rate, row.lost, row.button);
    const choices = sensor.layers.map((layer) => this.#newChoice(layer));
    row.box = element("div", { className: "sensor" }, line, ...choices, row.trouble);
    row.box.dataset.sensor = sensor.name;
    row.button.onclick = () => {
      const wasOpen = row.box.querySelector(".breaking");
      document.querySelector(".breaking")?.remove();
      if (row.isBroken) inject(sensor, { mode: "none" });
      else if (!wasOpen) row.box.append(newFaultMenu(sensor));
    };
    return row;
  }

  #newChoice({ topic, kind }) {
    const layer = this.layers.get(topic);
    const box = element("input", { type: "checkbox", checked: layer.isShown });
    if (kind === "scan") box.style.accentColor = cssColor(layer.color);
    box.onchange = () => {
      this.layers.choose(topic, box.checked);
      this.onChoice();
    };
    return element("label", { className: "layer", title: topic }, box, " ", kind === "lines" ? "its lines" : topic);
  }
}

function inject(sensor, fault) {
  return act({ do: "fault", sensor: sensor.name, ...fault }).catch(showRefusal);
}

function newFaultMenu(sensor) {
  const menu = element("div", { className: "breaking" });
  const button = (label, title, fault) => {
    const onclick = async () => (await inject(sensor, fault())) && menu.remove();
    return element("button", { title, onclick }, label);
  };
  menu.append(
    button("Dead", "It sends nothing", () => ({ mode: "dead" })),
    button("Stuck", "It repeats its last value", () => ({ mode: "stuck" })),
    button(`Delayed ${DELAY} s`, "Its messages come late", () => ({ mode: "delayed", amount: DELAY })),
  );
  if (!sensor.units.length) return menu;
  const options = sensor.units.map(([name, unit]) => new Option(unit ? `${name}, ${unit}` : name, name));
  const channel = element("select", { ariaLabel: "Channel" }, ...options);
  const amount = element("input", { type: "number", step: "any", value: 0.2, ariaLabel: "Amount" });
  const error = (mode) => () => ({ mode, channel: channel.value, amount: amount.valueAsNumber });
  menu.append(
    element("hr"),
    button("Noisy", "Add noise with this standard deviation", error("noisy")),
    button("Biased", "Add this bias", error("biased")),
    amount,
    channel,
  );
  return menu;
}
