import { badge, card, h, meter, quiet, svg, table } from "../dom.js";
import { count, percent, skillName } from "../format.js";

const [width, height, mostNodes, mostArrows] = [620, 470, 14, 40];

/** Puts the skills on a ring. Both drawings use the same places, so that they can be compared at a glance. */
function ring(names, turns) {
  const most = Math.max(...turns.values(), 1);
  return new Map(names.map((name, i) => {
    const angle = (2 * Math.PI * i) / names.length - Math.PI / 2;
    const share = (turns.get(name) ?? 0) / most;
    return [name, { name, x: width / 2 + 225 * Math.cos(angle), y: height / 2 + 175 * Math.sin(angle), r: 8 + 16 * Math.sqrt(share), above: Math.sin(angle) < -0.1 }];
  }));
}

/** Draws a curve that bends to its own right, so that the two directions between a pair do not overlap. */
function arrow(a, b, thickness) {
  const bend = { x: (a.x + b.x) / 2 - (b.y - a.y) * 0.13, y: (a.y + b.y) / 2 + (b.x - a.x) * 0.13 };
  const toward = (node, far, aside = 0) => {
    const length = Math.hypot(bend.x - node.x, bend.y - node.y);
    const [x, y] = [(bend.x - node.x) / length, (bend.y - node.y) / length];
    return `${node.x + x * far - y * aside},${node.y + y * far + x * aside}`;
  };
  const [tip, base, wing] = [b.r + 3, b.r + 11 + thickness, 4 + thickness * 0.7];
  return [
    svg("path", { d: `M${toward(a, a.r + 3)} Q${bend.x},${bend.y} ${toward(b, base)}`, "stroke-width": thickness }),
    svg("polygon", { points: `${toward(b, tip)} ${toward(b, base, wing)} ${toward(b, base, -wing)}` }),
  ];
}

function drawing(place, label, nodes, edges, turns) {
  const arrows = edges.filter(({ from, to }) => nodes.has(from) && nodes.has(to)).slice(0, mostArrows).map((edge) => ({
    ...edge,
    element: svg("a", { class: `edge ${edge.declared ? "declared" : ""}`, href: edge.href }, svg("title", {}, edge.title), arrow(nodes.get(edge.from), nodes.get(edge.to), edge.thickness)),
  }));
  const focus = (name) => () => {
    for (const { from, to, element } of arrows) element.classList.toggle("faint", name !== null && from !== name && to !== name);
  };
  return svg("svg", { class: "graph", viewBox: `0 0 ${width} ${height}`, "aria-label": label }, arrows.map(({ element }) => element),
    [...nodes.values()].map(({ name, x, y, r, above }) =>
      svg("a", { class: "node", href: place.href("skill", { name }), onmouseenter: focus(name), onmouseleave: focus(null) },
        svg("title", {}, `${name}: ${count(turns.get(name) ?? 0)} turns`), svg("circle", { cx: x, cy: y, r }), svg("text", { x, y: above ? y - r - 8 : y + r + 17 }, name))));
}

export async function graph(place) {
  const [page, { skills }] = await Promise.all([place.data("graph"), place.data("declared")]);
  const all = (page.edges ?? []).filter((f) => f.skill).sort((a, b) => b.count - a.count);
  const total = (key) => new Map([...Map.groupBy(all, key)].map(([name, list]) => [name, list.reduce((sum, f) => sum + f.count, 0)]));
  const [turns, leaving] = [total((f) => f.skill), total((f) => f.name)];
  const names = [...new Set([...turns.keys(), ...skills.map((s) => s.name)])].sort((a, b) => (turns.get(b) ?? 0) - (turns.get(a) ?? 0));
  const nodes = ring(names.slice(0, mostNodes).sort(), turns);
  const uses = skills.flatMap((s) => s.uses.map((to) => ({ from: s.name, to, declared: true, thickness: 2.5, title: `${s.name} depends on ${to}` })));
  const moves = all.filter((f) => f.name && f.name !== f.skill);
  const seen = moves.map((f) => ({
    from: f.name, to: f.skill, count: f.count, thickness: 1 + (7 * f.count) / moves[0].count, title: `${f.name} → ${f.skill}: ${count(f.count)} turns`,
    declared: uses.some(({ from, to }) => from === f.name && to === f.skill), href: place.href("turns", { previous_skill: f.name, skill: f.skill }),
  }));
  const cut = names.length > mostNodes ? `, among the ${mostNodes} busiest skills` : "";
  const share = (part, whole) => h(".share", meter(part / whole), percent(part / whole));
  const starts = all.filter((f) => !f.name);
  return h(".grid.two",
    card("Which skill follows which", `in conversations${cut}`, drawing(place, "Moves between skills", nodes, seen, turns),
      quiet(seen.length ? "A thicker arrow is a commoner move. Violet ones are declared too." : "No conversation moved from one skill to another in this time.")),
    card("Declared dependencies", `in the running release${cut}`, drawing(place, "Declared dependencies", nodes, uses, turns),
      quiet(uses.length ? "An arrow points to a skill that is required or called." : "No skill requires or calls another.")),
    seen.length > 0 && card("Moves", null, table([
      ["From", (e) => place.skillLink(e.from)],
      ["To", (e) => [place.skillLink(e.to), " ", e.declared && badge("declared", "info")]],
      ["Turns", (e) => h("a", { href: e.href }, count(e.count)), "number"],
      ["Of next turns", (e) => share(e.count, leaving.get(e.from)), "number", "Of all the turns that came after the first skill."],
    ], seen.slice(0, 100))),
    starts.length > 0 && card("Where conversations start", null, table([
      ["Skill", (f) => place.link("turns", { previous_skill: "", skill: f.skill }, skillName(f.skill))],
      ["Turns", (f) => count(f.count), "number"],
      ["Share", (f) => share(f.count, leaving.get("")), "number"],
    ], starts.slice(0, 100))));
}
