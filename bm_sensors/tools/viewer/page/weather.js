// The sliders for rain and fog. They show the run's weather, and in a live run they set it.

import { byId, setText, showRefusal } from "./dom.js";
import { act } from "./link.js";

const CLEAR = 100000; // m of visibility
const THINNEST = 1000; // m, at the slider's first notch
const THICKEST = 2;
const FOG_SPAN = Math.log(THINNEST / THICKEST);

const SLIDERS = {
  rain: {
    quantity: "rain_mm_h",
    valueAt: (notch) => notch,
    notchOf: (value) => value,
    text: (value) => (value ? `${+value.toPrecision(3)} mm/h` : "none"),
  },
  fog: {
    quantity: "visibility",
    valueAt: (notch) => (notch ? +(THINNEST * Math.exp((-FOG_SPAN * (notch - 1)) / 99)).toPrecision(2) : CLEAR),
    notchOf: (value) => (value > THINNEST ? 0 : 1 + (99 * Math.log(THINNEST / value)) / FOG_SPAN),
    text: (value) => (value >= CLEAR ? "none" : `${+value.toPrecision(3)} m`),
  },
};

export class Weather {
  #shown = {}; // by slider, the run's value that it last took

  constructor() {
    for (const [id, { quantity, valueAt, text }] of Object.entries(SLIDERS)) {
      const value = () => valueAt(byId(id).valueAsNumber);
      byId(id).oninput = () => setText(byId(`${id}-value`), text(value()));
      byId(id).onchange = () => act({ do: "weather", quantity, value: value() }).catch(showRefusal);
    }
  }

  /** Say which sensors the sliders act on. */
  setSensors(sensors) {
    const names = sensors.filter((sensor) => sensor.feelsWeather).map((sensor) => sensor.name);
    const none = "No sensor here feels it. A sensor's key `environment` gives it a weather model.";
    setText(byId("affected"), names.length ? `Affects ${names.join(", ")}` : none);
  }

  /** A slider follows the run only as that changes, so one that is set during a pause stays. */
  update(frame, isLive) {
    for (const [id, value] of [["rain", frame.rain], ["fog", frame.visibility]]) {
      byId(id).disabled = !isLive;
      if (value === this.#shown[id] || byId(id).matches(":active")) continue;
      this.#shown[id] = value;
      byId(id).value = SLIDERS[id].notchOf(value);
      setText(byId(`${id}-value`), SLIDERS[id].text(value));
    }
  }
}
