// Draws one subject from the bytes that series.py packs. Labels only ever become text nodes.
const data = JSON.parse(document.getElementById("series").textContent);
const packed = new Blob([Uint8Array.from(atob(data.bytes), (c) => c.charCodeAt(0))]);
const unpacked = packed.stream().pipeThrough(new DecompressionStream("deflate"));
const bytes = new Uint8Array(await new Response(unpacked).arrayBuffer());
const [previous, select, next, caption, area] = document.getElementById("viewer").children;
const captions = new Map(data.captions);
const total = data.starts.at(-1);

function add(parent, tag, attributes = {}, text = "") {
  const isDrawn = tag === "svg" || parent instanceof SVGElement;
  const space = isDrawn ? "http://www.w3.org/2000/svg" : "http://www.w3.org/1999/xhtml";
  const element = parent.appendChild(document.createElementNS(space, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function draw() {
  const subject = select.selectedIndex;
  const [first, last] = data.starts.slice(subject, subject + 2);
  const series = (row) => bytes.subarray(row * total + first, row * total + last);
  const width = area.clientWidth || 700, left = 56;
  const x = (t) => (left + ((t + 0.5) / (last - first)) * (width - left - 4)).toFixed(1);
  const thin = Math.max(0.8, Math.min(3, (0.6 * width) / (last - first)));
  caption.textContent = captions.get(data.subjects[subject]) ?? "";
  area.replaceChildren();
  let row = 1;
  for (const panel of data.panels) {
    const [low, high] = panel.ranges[subject], options = panel.ticks.length;
    const [bottom, top] = options ? [-0.5, options - 0.5] : [low, high > low ? high : low + 1];
    const height = options ? Math.min(22 * options + 16, 150) : 120;
    const y = (value) => (8 + ((top - value) / (top - bottom)) * (height - 16)).toFixed(1);
    const heading = add(area, "p", { class: "soft" });
    add(heading, "b", {}, panel.title);
    const svg = add(area, "svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": panel.title });
    const levels = options ? panel.ticks.map((label, i) => [i, label]) : [low, high].map((v) => [v, +v.toPrecision(2)]);
    if (!options && low < 0 && high > 0 && Math.min(-low, high) > (high - low) / 6) levels.push([0, 0]);
    for (const [value, label] of options > 8 ? [levels[0], levels.at(-1)] : levels) {
      add(svg, "path", { d: `M${left} ${y(value)}H${width}`, stroke: "#e4e8ec" });
      add(svg, "text", { x: left - 6, y: y(value), dy: 4, "text-anchor": "end" }, `${label}`.slice(0, 8));
    }
    const fresh = [...series(0)].map((starts, t) => (starts && t ? `M${x(t - 0.5)} 0V${height}` : ""));
    add(svg, "path", { d: fresh.join(""), stroke: "#777", "stroke-dasharray": "2 3" });
    panel.names.forEach((name, i) => {
      let path = "", joined = false;
      series(row++).forEach((code, t) => {
        const level = y(low + (code / (data.levels - 1)) * (high - low));
        if (code === data.levels) joined = false;
        else if (panel.marks === "stems") path += `M${x(t)} ${y(0)}V${level}`;
        else if (options) path += `M${x(t)} ${level - (i ? 3 : 8)}v${i ? 6 : 16}`;
        else if (panel.marks === "dots") path += `M${x(t)} ${level}h0`;
        else [path, joined] = [path + `${joined && !series(0)[t] ? "L" : "M"}${x(t)} ${level}`, true];
      });
      const isDots = panel.marks === "dots" && !options;
      const look = { "stroke-width": isDots ? 3.5 : panel.marks === "lines" ? 1.5 : thin, "stroke-linecap": isDots ? "round" : "butt" };
      add(svg, "path", { d: path, fill: "none", stroke: data.colours[i], ...look });
      if (panel.names.length > 1) add(heading, "span", { style: `color: ${data.colours[i]}` }, `■ ${name}`);
    });
  }
  const axis = add(area, "svg", { viewBox: `0 0 ${width} 18` });
  add(axis, "text", { x: left, y: 13 }, "trial 1");
  add(axis, "text", { x: width - 2, y: 13, "text-anchor": "end" }, last - first);
}

function turn(step) {
  select.selectedIndex = (select.selectedIndex + step + select.length) % select.length;
  draw();
}

for (const subject of data.subjects) add(select, "option", {}, subject);
[select.onchange, previous.onclick, next.onclick] = [draw, () => turn(-1), () => turn(1)];
addEventListener("resize", draw);
draw();
