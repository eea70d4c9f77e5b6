// Values on hover. The charts are complete without it, and it writes only text.
"use strict";

/**
 * A point of a series. `across` and `down` are percentages of the plot.
 * @typedef {{name: string, look: string, across: number, down: number, x: string, y: string,
 *            note: string}} Reading
 */

const tip = document.createElement("div");
tip.className = "tip";

/** @type {Element[]} */
const markers = [];

/** @type {(series: Element) => Reading[]} */
function readingsOf(series) {
  const name = series.getAttribute("data-series") || "";
  const look = series.getAttribute("class") || "";
  return (series.getAttribute("data-readings") || "").split("\n").map((line) => {
    const [across, down, x, y, ...note] = line.split("|");
    return { name, look, across: Number(across), down: Number(down), x, y, note: note.join("|") };
  });
}

/** @type {(readings: Reading[], distance: (reading: Reading) => number) => Reading} */
function nearest(readings, distance) {
  return readings.reduce((best, next) => (distance(next) < distance(best) ? next : best));
}

/** @type {(plot: Element, tag: string, attributes: Record<string, string>) => void} */
function mark(plot, tag, attributes) {
  const marker = document.createElementNS(plot.namespaceURI, tag);
  Object.entries(attributes).forEach(([name, value]) => marker.setAttribute(name, value));
  markers.push(plot.appendChild(marker));
}

function hide() {
  markers.splice(0).forEach((marker) => marker.remove());
  tip.remove();
}

/**
 * The reading nearest to the pointer, and those of other series at the same place on the x axis.
 * @type {(plot: Element, series: Reading[][], event: PointerEvent) => Reading[]}
 */
function readingsAt(plot, series, event) {
  const box = plot.getBoundingClientRect();
  const weight = plot.closest(".scatter") ? 1 : 0;
  /** @type {(reading: Reading) => number} */
  const distance = (reading) =>
    Math.hypot(
      box.left + (box.width * reading.across) / 100 - event.clientX,
      weight * (box.top + (box.height * reading.down) / 100 - event.clientY)
    );
  const { across } = nearest(series.flat(), distance);
  return series.flatMap((own) => {
    const there = own.filter((reading) => reading.across === across);
    return there.length > 0 ? [nearest(there, distance)] : [];
  });
}

/** @type {(reading: Reading) => HTMLElement} */
function lineOf(reading) {
  const line = document.createElement("p");
  const value = document.createElement("strong");
  line.className = reading.look;
  value.textContent = reading.y;
  line.append(`${reading.name}: `, value, reading.note && ` (${reading.note})`);
  return line;
}

/**
 * A number with no unit takes the axis's title.
 * @type {(plot: Element, x: string) => string}
 */
function nameOfPlace(plot, x) {
  const title = plot.nextElementSibling && plot.nextElementSibling.textContent;
  return title && /^[\d,.]+$/.test(x) ? `${title.replace(", log scale", "")}: ${x}` : x;
}

/** @type {(plot: Element, readings: Reading[], event: PointerEvent) => void} */
function show(plot, readings, event) {
  hide();
  const x = `${readings[0].across}%`;
  const timelines = plot.closest(".timelines");
  for (const each of timelines ? timelines.querySelectorAll(".plot") : [plot]) {
    mark(each, "line", { class: "cursor", x1: x, x2: x, y2: "100%" });
  }
  for (const { look, down } of readings) {
    mark(plot, "circle", { class: `spot ${look}`, cx: x, cy: `${down}%`, r: "4" });
  }
  const heading = document.createElement("p");
  heading.textContent = nameOfPlace(plot, readings[0].x);
  tip.replaceChildren(heading, ...readings.map(lineOf));
  document.body.append(tip);
  const fitsRight = event.clientX + tip.offsetWidth + 32 < window.innerWidth;
  tip.style.left = `${Math.max(4, event.clientX + (fitsRight ? 16 : -16 - tip.offsetWidth))}px`;
  tip.style.top = `${Math.max(4, event.clientY - tip.offsetHeight - 12)}px`;
}

for (const plot of document.querySelectorAll("svg")) {
  const series = Array.from(plot.querySelectorAll("[data-readings]"), readingsOf);
  if (series.length > 0) {
    /** @type {(event: PointerEvent) => void} */
    const follow = (event) => show(plot, readingsAt(plot, series, event), event);
    plot.addEventListener("pointermove", follow);
    plot.addEventListener("pointerdown", follow);
    // A finger leaves as it lifts, and its reading should stay.
    plot.addEventListener("pointerleave", (event) => event.pointerType === "touch" || hide());
  }
}
window.addEventListener("scroll", hide);
