// Draws a scene graph: people on the left, instruments in the middle, the scene on the right.
// Columns grow downwards, so a crowded graph gets taller and its words stay the same size.

const NODE = { font: "600 14px", height: 30, padding: 12 };
const LABEL = { font: "12.5px", height: 18, padding: 5 };
const COLUMN_GAP = 88;
const BENDS = [0, 30, -30, 55, -55, 80, -80, 105, -105, 135, -135, 165, -165];
const LABEL_PLACES = [0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8];
const SAMPLES = 80;
const ruler = document.createElement("canvas").getContext("2d");

function textBox(text, style) {
  ruler.font = `${style.font} ${getComputedStyle(document.body).fontFamily}`;
  return { text, width: ruler.measureText(text).width + 2 * style.padding, height: style.height };
}

/** Whether two boxes, or a box and a point, come within `margin` of each other. */
function near(a, b, margin) {
  return (
    Math.abs(a.x - b.x) < (a.width + (b.width ?? 0)) / 2 + margin &&
    Math.abs(a.y - b.y) < (a.height + (b.height ?? 0)) / 2 + margin
  );
}

/** The nodes, and an edge for each distinct triplet with its count and its summed score. */
function connect(triplets) {
  const nodes = new Map();
  const edges = new Map();
  const node = (name, key = name) => {
    const kind = /^(person|scene)(_\d+)?$/.exec(name)?.[1] ?? "instrument";
    if (!nodes.has(key)) nodes.set(key, { ...textBox(spaced(name), NODE), kind });
    return nodes.get(key);
  };
  for (const [[subject, predicate, object], score] of triplets) {
    const key = `${subject} ${predicate} ${object}`;
    // Predicted triplets have no instance numbers: `violin left violin` is about two violins.
    const [from, to] = [node(subject), node(object, subject === object ? `${object} 2` : object)];
    const edge = edges.get(key) ?? { from, to, predicate, count: 0, score: 0 };
    edges.set(key, { ...edge, count: edge.count + 1, score: edge.score + score });
  }
  return [[...nodes.values()], [...edges.values()]];
}

/** Instruments run from the scene's left to its right; the others face their neighbours. */
function placeNodes(nodes, edges) {
  const column = (kind) => nodes.filter((node) => node.kind === kind);
  const side = (node) => {
    const placed = edges.find((edge) => edge.from === node && edge.to.kind === "scene");
    return { left: 0, right: 2 }[placed?.predicate] ?? 1;
  };
  const instruments = column("instrument").sort((a, b) => side(a) - side(b));
  const joined = edges.some((edge) => edge.from.kind === edge.to.kind);
  instruments.forEach((node, row) => Object.assign(node, { x: 0, y: row * (joined ? 84 : 52) }));

  const widest = (group) => Math.max(0, ...group.map((node) => node.width));
  for (const [kind, direction] of [["person", -1], ["scene", 1]]) {
    const group = column(kind);
    for (const node of group) {
      const faced = instruments.filter((other) =>
        edges.some(({ from, to }) => [from, to].includes(node) && [from, to].includes(other)),
      );
      node.x = direction * ((widest(instruments) + widest(group)) / 2 + COLUMN_GAP);
      node.y = faced.reduce((sum, other) => sum + other.y / faced.length, 0);
    }
    group.sort((a, b) => a.y - b.y);
    group.forEach((node, row) => row && (node.y = Math.max(node.y, group[row - 1].y + 52)));
  }
}

/** Points along an arc between two nodes, from the rim of one to the rim of the other. */
function arc({ from, to }, bend) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const lean = (4 * bend) / Math.hypot(dx, dy);
  const points = Array.from({ length: SAMPLES + 1 }, (_, step) => {
    const t = step / SAMPLES;
    const out = lean * t * (1 - t);
    return { x: from.x + t * dx + out * dy, y: from.y + t * dy - out * dx };
  });
  return points.filter((point) => !near(from, point, 1) && !near(to, point, 2));
}

/** Gives each edge, shortest first, the arc and the place for its label that hide the least. */
function routeEdges(nodes, edges) {
  const [labels, inked] = [[], []];
  const length = ({ from, to }) => Math.hypot(to.x - from.x, to.y - from.y);
  const hits = (boxes, things, margin) =>
    boxes.reduce((sum, box) => sum + things.filter((thing) => near(box, thing, margin)).length, 0);
  for (const edge of [...edges].sort((a, b) => length(a) - length(b))) {
    const size = textBox(edge.predicate + (edge.count > 1 ? ` ×${edge.count}` : ""), LABEL);
    const others = nodes.filter((node) => node !== edge.from && node !== edge.to);
    let least = Infinity;
    for (const bend of BENDS) {
      const points = arc(edge, bend);
      const lineCost = Math.abs(bend) / 10 + 30 * hits(others, points, 5) + 3 * hits(labels, points, 0);
      for (const place of lineCost < least ? LABEL_PLACES : []) {
        const label = { ...size, ...points[Math.round(place * (points.length - 1))] };
        const covered = 5000 * hits([label], [...nodes, ...labels], 2) + 3 * hits([label], inked, 0);
        const cost = lineCost + covered + 10 * Math.abs(place - 0.5);
        if (cost < least) [least, edge.points, edge.label] = [cost, points, label];
      }
    }
    labels.push(edge.label);
    inked.push(...edge.points);
  }
}

function drawBox({ x, y, width, height, text }, attributes) {
  const frame = { x: x - width / 2, y: y - height / 2, width, height, rx: height / 2 };
  const words = element("svg:text", { x, y }, text);
  return element("svg:g", attributes, element("svg:rect", frame), words);
}

function drawArrow({ points }, attributes, thickness) {
  const tip = points.at(-1);
  const shaft = points.filter((point) => Math.hypot(point.x - tip.x, point.y - tip.y) > 7);
  const turn = (Math.atan2(tip.y - shaft.at(-1).y, tip.x - shaft.at(-1).x) * 180) / Math.PI;
  const transform = `translate(${tip.x} ${tip.y}) rotate(${turn})`;
  const line = shaft.map(({ x, y }) => `${x},${y}`).join(" ");
  return element(
    "svg:g",
    attributes,
    element("svg:polyline", { points: line, "stroke-width": thickness }),
    element("svg:path", { d: "M0 0L-11 -5V5Z", transform }),
  );
}

/**
 * An SVG of `[[subject, predicate, object], score]` pairs. An edge is lit if its score is above
 * zero, and with `weighed` it is as thick as its score.
 */
function drawGraph(triplets, weighed = false) {
  if (!triplets.length) return element("p", { class: "void" }, "An empty scene");
  const [nodes, edges] = connect(triplets);
  placeNodes(nodes, edges);
  routeEdges(nodes, edges);

  const parts = [...nodes, ...edges.flatMap((edge) => [edge.label, ...edge.points])];
  const extent = (axis, size) => {
    const ends = parts.flatMap((p) => [-1, 1].map((s) => p[axis] + s * ((p[size] ?? 0) / 2 + 6)));
    return [Math.min(...ends), Math.max(...ends) - Math.min(...ends)];
  };
  const [[left, width], [top, height]] = [extent("x", "width"), extent("y", "height")];
  const best = Math.max(...edges.map((edge) => edge.score));
  const thickness = ({ score }) => (!score ? 1.2 : weighed ? 1.2 + (2.8 * score) / best : 1.8);
  const look = (part, edge) => ({
    class: `${part} ${edge.score ? "lit" : "unlit"}`,
    "data-predicate": edge.predicate,
  });
  const spoken = triplets.map(([triplet]) => spaced(triplet.join(" "))).join("; ");
  return element(
    "svg:svg",
    { class: "graph", viewBox: [left, top, width, height].join(" "), width, role: "img", "aria-label": spoken },
    edges.map((edge) => drawArrow(edge, look("arrow", edge), thickness(edge))),
    nodes.map((node) => drawBox(node, { class: `node ${node.kind}` })),
    edges.map((edge) => drawBox(edge.label, look("label", edge))),
  );
}
