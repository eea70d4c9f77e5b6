// Runs at the end of the page that check.sh makes, after the results that the page was made from.
// It uses the page as a reader does. A failed check is an error on the console.
"use strict";

window.addEventListener("load", () => {
  const results = [...document.querySelectorAll("script[type='application/json']")];
  const [sweep, capacity, headroom, tiers, cache, size, validate, tune, stats, run, compare] =
    results.map((script, index) => ({
      ...JSON.parse(script.textContent || ""),
      article: document.getElementById(`result-${index + 1}`)
    }));
  let checks = 0;

  /** @type {(node: Node) => string} */
  const textOf = (node) => node.textContent || "";

  /** @type {(holds: unknown, what: string) => void} */
  function check(holds, what) {
    checks++;
    if (!holds) {
      console.error(`failed: ${what}`);
    }
  }

  /** @type {(text: string) => number} */
  function valueOf(text) {
    /** @type {Record<string, number>} */
    const units = { "": 1, "%": 0.01, us: 1e-6, ms: 1e-3, s: 1, min: 60, GiB: 2 ** 30 };
    const [, digits, unit] = /^([-+\d.]+) ?(\S*)$/.exec(text.replace(/,/g, "")) || [];
    return Number(digits) * units[unit];
  }

  /** @type {(shown: number, value: number) => boolean} */
  const agree = (shown, value) => Math.abs(shown - value) <= Math.max(0.01 * value, 0.0005);

  /** @type {(result: {article: Element}, title: string) => Element} */
  function figureOf(result, title) {
    const figures = [...result.article.querySelectorAll("figure")];
    const figure = figures.find((each) => textOf(each).startsWith(title));
    if (!figure) {
      throw new Error(`no chart is called ${title}`);
    }
    return figure;
  }

  /**
   * What hovering shows of a series, from left to right.
   * @type {(figure: Element, name: string) => {x: string, y: number}[]}
   */
  function hoverAlong(figure, name) {
    const plot = figure.querySelectorAll(".plot")[0];
    const box = plot.getBoundingClientRect();
    const series = [...plot.querySelectorAll("g")].find((g) => g.dataset.series === name);
    // The pointer goes to where the series is drawn: its dots and columns, or its line's corners.
    const shapes = series ? [...series.querySelectorAll("circle, rect")] : [];
    const path = shapes.length === 0 && series ? series.querySelector("path") : null;
    const corners = path ? (path.getAttribute("d") || "").split(" ").slice(1) : [];
    const places = [
      ...shapes.map((shape) => shape.getBoundingClientRect()),
      ...Array.from(new Set(corners.map(parseFloat)),
        (across) => new DOMRect(box.left + (box.width * across) / 100, box.top)),
    ];
    return places.flatMap(({ x, y, width, height }) => {
      const pointer = { clientX: x + width / 2, clientY: y + height / 2 };
      plot.dispatchEvent(new PointerEvent("pointermove", pointer));
      const [heading, ...lines] = document.querySelectorAll(".tip p");
      const own = lines.filter((line) => textOf(line).startsWith(`${name}: `));
      return own.map((line) => ({
        x: textOf(heading),
        y: valueOf(textOf(line.children[0])),
      }));
    });
  }

  /** @type {(result: {article: Element}, title: string, name: string, value: number) => void} */
  function checkReading(result, title, name, value) {
    const readings = hoverAlong(figureOf(result, title), name);
    check(readings.some(({ y }) => agree(y, value)), `${title} shows ${value} for ${name}`);
  }

  /** @type {(result: {article: Element}, title: string, index: number, value: number) => void} */
  function checkBar(result, title, index, value) {
    const figure = figureOf(result, title);
    const shown = valueOf(textOf(figure.querySelectorAll("strong")[index]));
    const width = figure.querySelectorAll("i")[index].getBoundingClientRect().width;
    check(agree(shown, value) && width > 0, `bar ${index} of ${title} is ${value}, not ${shown}`);
  }

  for (const [index, each] of run.runs.entries()) {
    const { policy, timeline } = each;
    const curve = hoverAlong(figureOf(run, "Time to first token" + run.runs[0].policy), policy);
    const p95 = curve.find(({ x }) => x === "p95");
    check(p95 && agree(p95.y, each.ttft_s.p95), `the p95 TTFT of ${policy} shows on hover`);
    checkBar(run, "Time to first token, p95", index, each.ttft_s.p95);
    checkReading(run, "Queue depth", policy, Math.max(...timeline.peak_waiting));
    checkReading(run, "Load by replica", policy, each.replicas[1].requests);
  }
  checkReading(run, "KV blocks under lru", "active",
    Math.max(...run.runs[0].timeline.active_blocks));
  checkBar(run, "Share of prompt tokens", 1, run.runs[0].tiers[0].hit_rate);
  checkReading(sweep, "p95 TTFT", "lru", sweep.points[1].runs[0].ttft_s.p95);
  check(figureOf(sweep, "p95 TTFT").querySelector(".ring"), "the sweep's knee is marked");
  checkReading(capacity, "p95 TTFT", "lru", capacity.answers[0].run.ttft_s.p95);
  checkReading(headroom, "Growth", "burst growth, at its peak",
    headroom.windows[0].worst_growth_blocks);
  checkReading(tiers, "Hit rate against capacity", tiers.stacks[0].name,
    tiers.stacks[0].points[0].prefix_hit_rate);
  checkReading(cache, "Hit rate", "belady (a bound: sees the future)",
    cache.curves[1].points[0].prefix_hit_rate);
  checkBar(size, "Where a GPU", 1, size.memory.kv_bytes);
  const [{ passed, simulated }] = validate.figures;
  checkReading(validate, "Simulated", passed ? "a figure" : "past its tolerance", simulated);
  checkReading(stats, "Lengths", "prompt", stats.prompt_tokens.max);
  check(figureOf(compare, "Change").querySelector("i"), "the gate shows what moved");

  const [decision, ...otherHeadlines] = document.querySelectorAll("h1");
  check(capacity.finding.startsWith(textOf(decision).slice(0, -1)) && otherHeadlines.length === 0,
    "the page leads with the fleet that was chosen");
  check(document.querySelectorAll(".card").length === 3,
    "the money, the service and the confidence follow");
  checkBar(tune, "GPUs, today and recommended", 0, tune.current.gpus);
  check(document.querySelector(".plot > :not(.axes) text") === null, "no label covers a line");
  check(document.querySelector("b") === null, "names stay text");
  check(textOf(document.body).includes("/script><b>.csv"), "the trace's name is shown");
  check(performance.getEntriesByType("resource").length === 0, "nothing is loaded");
  const { scrollWidth, clientWidth } = document.documentElement;
  check(scrollWidth <= clientWidth, "the page does not scroll sideways");
  for (const chart of document.querySelectorAll(".chart")) {
    const titles = [...chart.querySelectorAll(".x-title, .y-title")];
    const labelled = titles.filter((title) => textOf(title) !== "").length === 2;
    check(labelled && chart.querySelectorAll(".axes text").length >= 4,
      `${textOf(chart.children[0])} has labelled axes`);
  }
  document.body.dataset.probe = `${checks} checks at ${window.innerWidth} pixels`;
});
