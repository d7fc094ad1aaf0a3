// Shows the page's data, and links the panes. Users' text is only ever set as text.
//
// A selection has `places`, the numbers of source lines, and may name a `loop` among them, a timed
// `region` or an `array`. Its `twins` are the places in a function that like layers of a model share.
// For a call, the code shows the `firstLoop` of the function.

const data = JSON.parse(document.getElementById("data").textContent);
const LEVELS = { device: "device", thread: "threads", vector: "vectors" };
const NOTHING = { places: new Set(), twins: new Set() };
// How many nodes a graph shows at first, and a box when it is first unfolded.
const FIRST_SHOWN = 150;
const LATER_SHOWN = 40;
const CHUNK = 100; // Rows of a listing that the browser lays out together.
const ROW_HEIGHT = 18;
const SMALLEST_SCALE = 0.72;

const panes = [];
let selection = NOTHING;

function make(tag, className = "", ...content) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const each of content) if (each) element.append(each);
  return element;
}

const tag = (className, text) => make("span", `tag ${className}`, text);
const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
const touches = (places, set) => (places ?? []).some((place) => set.has(place));
const childrenOf = (item) => (data.functions[item.function] ?? item).children ?? [];

function* walk(items) {
  for (const item of items) {
    yield item;
    yield* walk(item.children ?? []);
  }
}

// Each function's places and levels, which its calls stand for.
for (const callee of data.functions) {
  const items = [...walk(callee.children)];
  callee.inner = new Set(items.flatMap((item) => item.places ?? []));
  callee.firstLoop = items.find((item) => item.loop)?.loop;
  callee.levels = [...new Set(items.flatMap(levelsOf))];
}

function levelsOf(item) {
  const own = (item.schedules ?? []).map(([level]) => level);
  return data.functions[item.function]?.levels ?? own;
}

const optimized = [...walk(data.after)];
const calls = optimized.filter((item) => item.function !== undefined);
const lineOf = new Map(data.sources.flatMap((file) => file.rows.map(([line, , place]) => [place, line])));
lineOf.delete(0);

function select({ places = [], twins, callee, ...rest }, origin) {
  const own = new Set(places.filter(Boolean));
  rest.firstLoop = data.functions[callee]?.firstLoop;
  twins ??= calls.flatMap((call) => (touches(call.places, own) ? [...data.functions[call.function].inner] : []));
  selection = { ...rest, places: own, twins: new Set([...own, ...twins]) };
  for (const pane of panes) pane.follow(pane !== origin);
}

// A pane has `things`. It says which of them `match` the selection, and how to `reveal` one.
class Pane {
  constructor(id, isEmpty, emptyText) {
    const section = document.getElementById(id);
    this.section = section;
    this.content = section.querySelector(".content");
    this.button = section.querySelector(".next");
    this.button.onclick = () => this.go((this.position + 1) % this.stops.length);
    this.marked = [];
    if (isEmpty) this.content.append(make("p", "empty", emptyText));
    panes.push(this);
  }

  onPick(element, pick) {
    element.onclick = (event) => getSelection().isCollapsed && pick(event);
  }

  mark(element, ...classes) {
    element.classList.add(...classes);
    this.marked.push(element);
  }

  follow(scrolls) {
    for (const element of this.marked.splice(0)) element.classList.remove("hit", "exact", "holds", "same");
    const { stops, best } = this.match();
    this.stops = stops;
    this.position = Math.max(stops.indexOf(best), 0);
    this.button.hidden = !selection.places.size;
    this.button.disabled = !stops.length;
    this.button.textContent = "no match";
    if (stops.length) this.go(this.position, scrolls);
  }

  go(position, scrolls = true) {
    this.position = position;
    this.button.textContent = `${position + 1} of ${this.stops.length} \u2193`;
    if (!scrolls) return;
    const box = this.reveal(this.stops[position]).getBoundingClientRect();
    const view = this.content.getBoundingClientRect();
    if (box.top < view.top + 20 || box.bottom > view.bottom) {
      this.content.scrollTop += box.top - view.top - Math.max(24, Math.min(view.height / 4, view.height - box.height));
    }
  }

  reveal(stop) {
    return stop.element;
  }
}

// Source and generated code

const KEYWORDS = /^(and|as|break|case|const|continue|def|do|double|elif|else|float|for|from|goto|if|import|in|inline|int|lambda|long|not|or|pass|raise|restrict|return|static|struct|switch|typedef|unsigned|void|while|with|u?int\d+_t)$/;
const STRING = String.raw`"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'`;
// `long` matches a comment or a string that may span lines, and `passage` says which it is.
const language = (comment, long, passage) => ({
  tokens: new RegExp(String.raw`(?<passage>${long})|(?<comment>${comment})|(?<pragma>^\s*#\w.*)|(?<string>${STRING})|(?<number>\d[\w.]*)|[\p{L}_][\p{L}\w]*`, "gu"),
  passages: new RegExp(`${long}|${comment}|${STRING}`, "gu"),
  passage,
});
const PYTHON = language("#.*", `"""[^]*?(?:"""|$)|'''[^]*?(?:'''|$)`, "string");
const C = language("//.*", String.raw`/\*[^]*?(?:\*/|$)`, "comment");

function coloured(text, pattern) {
  const parts = make("span");
  let done = 0;
  for (const match of text.matchAll(pattern.tokens)) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name]) ?? (KEYWORDS.test(match[0]) && "keyword");
    if (!kind) continue;
    parts.append(text.slice(done, match.index), make("span", kind === "passage" ? pattern.passage : kind, match[0]));
    done = match.index + match[0].length;
  }
  parts.append(text.slice(done));
  return parts;
}

// A row that a comment or a string of several lines has run into is coloured whole.
function markPassages(rows, pattern) {
  let line = 0, done = 0;
  const text = rows.map(([, each]) => each).join("\n");
  for (const match of text.matchAll(pattern.passages)) {
    line += text.slice(done, match.index).split("\n").length - 1;
    for (let more = match[0].split("\n").length - 1; more > 0; more--) rows[++line][3] = pattern.passage;
    done = match.index + match[0].length;
  }
}

class Listing extends Pane {
  // Lines that are further than `context` from any with a place are folded away.
  constructor(id, files, { context, key, tags, emptyText }) {
    super(id, !files.length, emptyText);
    Object.assign(this, { key, tags, rows: [] });
    this.painter = new IntersectionObserver((entries) => {
      for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
        this.painter.unobserve(target);
        for (const { firstChild: text } of target.children) {
          if (!text.className) text.replaceWith(coloured(text.textContent, target.pattern));
        }
      }
    }, { root: this.content });
    for (const file of files) this.content.append(this.file(file, context));
  }

  file({ name, kind, rows }, context) {
    const listing = make("div", "listing", make("h3", "", make("span", "", name)));
    const pattern = kind && (kind.startsWith(".py") ? PYTHON : C);
    const widest = rows.reduce((most, [, text]) => Math.max(most, text.replaceAll("\t", "    ").length), 0);
    if (!this.tags) listing.style.width = `${widest + 9}ch`;
    listing.style.setProperty("--digits", String(rows.at(-1)[0]).length);
    const isWhole = !kind || (this.tags && !rows.some(([, , place]) => place));
    const isNear = rows.map(() => isWhole);
    if (pattern) markPassages(rows, pattern);
    rows.forEach(([, , place], n) => place && isNear.fill(true, Math.max(n - context, 0), n + context + 1));
    for (let start = 0, stop = 0; start < rows.length; start = stop) {
      while (stop < rows.length && isNear[stop] === isNear[start]) stop++;
      const run = rows.slice(start, stop);
      if (isNear[start] || run.length <= 8) {
        listing.append(this.chunks(run, pattern));
      } else {
        const gap = make("button", "gap", make("span", "", `\u22ef ${run.length} lines`));
        gap.onclick = () => gap.replaceWith(this.chunks(run, pattern));
        listing.append(gap);
      }
    }
    return listing;
  }

  chunks(rows, pattern) {
    const chunks = document.createDocumentFragment();
    for (let start = 0; start < rows.length; start += CHUNK) {
      const chunk = make("div", "chunk", ...rows.slice(start, start + CHUNK).map((row) => this.row(...row)));
      chunk.style.containIntrinsicHeight = `auto ${chunk.children.length * ROW_HEIGHT}px`;
      chunk.pattern = pattern;
      if (pattern) this.painter.observe(chunk);
      chunks.append(chunk);
    }
    return chunks;
  }

  row(number, text, place, passage) {
    const element = make("div", place ? "row linked" : "row", make("span", passage, text));
    element.dataset.number = number;
    if (this.tags) element.style.setProperty("--hang", `${Math.min(text.search(/\S|$/), 20) + 4}ch`);
    if (place) {
      const loop = this.tags ? undefined : /^\s*for \((?:\w+ )?(\w+) =/.exec(text)?.[1];
      if (this.tags?.has(place)) element.append(make("span", "tags", ...this.tags.get(place)));
      this.onPick(element, () => select({ places: [place], loop }, this));
      this.rows.push({ element, place, loop });
    }
    return element;
  }

  match() {
    const stops = [];
    let previous, best;
    for (const row of this.rows) {
      const isHit = selection[this.key].has(row.place);
      const isExact = isHit && row.loop !== undefined && row.loop === (selection.loop ?? selection.firstLoop);
      if (isHit) this.mark(row.element, isExact ? "exact" : "hit");
      const follows = previous && row.element.dataset.number - previous.element.dataset.number <= 2;
      if (isHit && (isExact || !follows)) stops.push(row);
      if (isExact) best ??= row;
      previous = isHit ? row : undefined;
    }
    return { stops, best };
  }
}

function sourceTags() {
  const found = new Map();
  const at = (place) => found.get(place) ?? found.set(place, { levels: new Set(), share: 0 }).get(place);
  for (const item of optimized.filter((each) => each.places)) {
    const place = at(item.places[0]);
    for (const level of levelsOf(item)) place.levels.add(level);
    if (item.region) place.share += data.regions[item.region - 1].share;
  }
  return new Map([...found].map(([place, { levels, share }]) => [place, [
    ...Object.keys(LEVELS).filter((level) => levels.has(level)).map((level) => tag(level, LEVELS[level])),
    share && tag("time", percent(share)),
  ]]));
}

// Remarks, steps and regions

class Entries extends Pane {
  constructor(id, entries, show, emptyText) {
    super(id, !entries.length, emptyText);
    this.entries = entries.map((entry) => ({ ...entry, element: make("div", "entry", ...show(entry)) }));
    for (const entry of this.entries) {
      const { places, loop, region, element } = entry;
      this.onPick(element, () => select({ places, loop, region, entry, callee: entry.function }, this));
      element.tabIndex = 0;
      element.onkeydown = (event) => event.key === "Enter" && element.click();
      this.content.append(element);
    }
  }

  match() {
    const stops = [];
    let best;
    for (const entry of this.entries) {
      const isPicked = entry === selection.entry;
      const isHit = entry.region ? touches(entry.reach, selection.places) : touches(entry.places, selection.twins);
      if (!isPicked && !isHit) continue;
      const isExact = isPicked || (entry.region ? entry.region === selection.region : entry.loop && entry.loop === selection.loop);
      this.mark(entry.element, isExact ? "exact" : "hit");
      stops.push(entry);
      if (isPicked || (isExact && !best)) best = entry;
    }
    return { stops, best };
  }
}

class Recipe extends Entries {
  // The step that was picked shows what it did to the program's text.
  match() {
    this.shown?.remove();
    const step = this.entries.find((entry) => entry === selection.entry);
    if (step?.difference) {
      const lines = step.difference.map((line) => make("div", { "+": "added", "-": "removed" }[line[0]], line));
      this.shown = make("pre", "", ...(lines.length ? lines : [make("div", "", "No statement has changed.")]));
      this.shown.onclick = (event) => event.stopPropagation();
      step.element.append(this.shown);
    }
    return super.match();
  }
}

const lineLabel = (places) => make("span", "", String(lineOf.get(places?.[0]) ?? ""));

function showRemark({ text, places }) {
  const [, verdict, reason] = /^(.*?)(: .*)?$/s.exec(text);
  const words = (part) => part.split("`").map((piece, n) => (n % 2 ? make("code", "", make("b", "", piece)) : piece));
  return [lineLabel(places), make("span", "", ...words(verdict), reason && make("span", "detail", ...words(reason)))];
}

function showStep({ number, name, text, loop }) {
  const words = make("code", "", make("b", "", name), loop && ` ${loop} `, make("span", "detail", text));
  return [make("span", "", `${number}.`), words];
}

function showRegion({ places, text, moves, time, share, counts }) {
  const bar = make("div", "bar");
  bar.style.width = `${100 * share}%`;
  const runs = counts.runs > 1 && make("span", "detail", `${counts.runs.toLocaleString("en")} runs`);
  const line = make("span", "measure", make("code", "", text ?? "library call", make("span", "detail", ` ${moves ?? ""}`)), runs, make("span", "", time), make("b", "", percent(share)));
  line.title = Object.entries(counts).map(([name, count]) => `${name}: ${count.toLocaleString("en")}`).join("\n");
  return [lineLabel(places), line, bar];
}

// A region's `reach` has the places in it, and those of the loops around it.
function regions() {
  const found = data.regions.map((region, n) => ({ ...region, region: n + 1 }));
  const visit = (item, around) => {
    if (item.region) {
      const inside = [...walk([item])].flatMap((each) => each.places ?? []);
      Object.assign(found[item.region - 1], item, { reach: [...around, ...inside] });
    }
    for (const child of item.children ?? []) visit(child, item.kind === "loop" ? [...around, ...(item.places ?? [])] : around);
  };
  for (const item of data.after) visit(item, []);
  return found;
}

// Graphs. A node gets its element when the box around it is first unfolded.

const isUnfoldedUnasked = (node) => !["call", "notes"].includes(node.item.kind);

class Graph extends Pane {
  constructor(id, items, emptyText) {
    super(id, !items.length, emptyText);
    this.nodes = [];
    this.roots = items.map((item) => this.node(item, null));
    this.content.append(make("div", "graph", ...this.roots.map((node) => this.draw(node))));
    this.unfoldSome(this.roots, FIRST_SHOWN);
    this.section.querySelector(".fold-all").onclick = () => this.foldAll(this.roots.flatMap((root) => root.children), false);
    this.section.querySelector(".unfold-all").onclick = () => this.foldAll(this.roots, true);
  }

  // Nodes in a called function are not among `nodes`: their `call` matches for them.
  node(item, parent, call) {
    const node = { item, parent, call };
    if (!call) this.nodes.push(node);
    node.children = (item.children ?? []).map((child) => this.node(child, node, call));
    return node;
  }

  draw(node) {
    const { kind, text, picture, moves, schedules, region } = node.item;
    const time = region && tag("time", percent(data.regions[region - 1].share));
    if (kind === "flow") {
      node.element = node.handle = make("div", "flow");
      node.element.innerHTML = data.pictures[picture]; // docc.drawing has escaped its text.
      const svg = node.element.firstChild;
      svg.style.minWidth = `${svg.getAttribute("width") * SMALLEST_SCALE}px`;
      if (time) node.element.append(time);
    } else if (kind === "note") {
      node.element = node.handle = make("div", "note", text);
      node.element.title = text;
    } else {
      const levels = levelsOf(node.item);
      const tags = (schedules ?? levels.map((level) => [level, ""])).map(([level, name]) =>
        Object.assign(tag(level, LEVELS[level]), { title: name }));
      node.toggle = make("button", "toggle");
      node.toggle.ariaLabel = "Fold or unfold";
      node.toggle.ariaExpanded = false;
      node.toggle.onclick = (event) => {
        event.stopPropagation();
        const opens = !node.element.classList.contains("open");
        if (event.shiftKey) this.foldAll([node], opens);
        else if (opens && !node.inside) this.unfoldSome([node], LATER_SHOWN);
        else this.fold(node, opens);
      };
      const head = Object.assign(make("span", "text", text), { title: text });
      node.handle = make("div", "title", node.toggle, head, make("span", "moves", moves), ...tags, time);
      node.element = make("div", `box ${kind} ${kind === "map" ? (levels[0] ?? "") : ""}`, node.handle);
    }
    this.onPick(node.handle, (event) => this.pick(node, event));
    this.paint(node);
    return node.element;
  }

  pick(node, event) {
    const { places = [], loop, region } = node.item;
    const array = event.target.closest(".access")?.dataset.name;
    const outer = node.call?.item.places ?? [];
    const isShared = node.call && !touches(places, new Set(outer));
    select({ places: isShared ? outer : places, twins: node.call && places, loop, region, array, node, callee: node.item.function }, this);
  }

  fold(node, opens) {
    if (!node.toggle) return;
    if (opens && !node.inside) {
      if (node.item.kind === "call") node.children = childrenOf(node.item).map((item) => this.node(item, node, node));
      node.inside = make("div", "inside");
      for (const child of node.children) node.inside.append(this.draw(child));
      node.element.append(node.inside);
    }
    node.element.classList.toggle("open", opens);
    node.toggle.ariaExpanded = opens;
  }

  // Unfold boxes, and those in them from the outside in, until about `room` nodes have come to view.
  unfoldSome(nodes, room) {
    const pending = [...nodes];
    for (const [position, node] of pending.entries()) {
      if (position >= nodes.length && (!isUnfoldedUnasked(node) || node.children.length > room)) continue;
      this.fold(node, true);
      room -= node.children.length;
      for (const child of node.children) pending.push(child);
    }
  }

  // Calls stay as they are, unless one is named: all of a model's functions would be too much.
  foldAll(nodes, opens, isNamed = true) {
    for (const node of nodes) {
      if (opens && !isNamed && !isUnfoldedUnasked(node)) continue;
      this.fold(node, opens);
      this.foldAll(node.children, opens, false);
    }
  }

  paint(node) {
    if (node.state) this.mark(node.element, node.state);
    if (selection.array && node.item.kind === "flow") {
      for (const access of node.element.querySelectorAll(".access")) {
        if (access.dataset.name === selection.array) this.mark(access, "same");
      }
    }
  }

  match() {
    const stops = [];
    let best;
    for (const node of this.nodes) {
      const { places, loop, region, kind } = node.item;
      const isTimed = region && region === selection.region;
      const isHit = isTimed || touches(places, selection.places);
      const isExact = isTimed || (isHit && loop && loop === selection.loop);
      node.state = isExact ? "exact" : isHit ? "hit" : "";
      node.isCovered = node.parent && (node.parent.isCovered || (["hit", "exact"].includes(node.parent.state) && node.parent.parent));
      if (!isHit) continue;
      for (let outer = node.parent; outer && !outer.state; outer = outer.parent) outer.state = "holds";
      const isMinor = kind === "note" || kind === "function";
      if (isExact || !(node.isCovered || isMinor)) stops.push(node);
      if (isTimed || (isExact && !best)) best = node;
    }
    if (!stops.length) stops.push(...this.nodes.filter((node) => node.state === "hit").slice(0, 1));
    for (const node of this.nodes) if (node.element) this.paint(node);
    if (selection.node?.call && this.content.contains(selection.node.element)) {
      this.mark(selection.node.element, selection.node.toggle ? "exact" : "hit");
    }
    return { stops, best };
  }

  reveal(node) {
    const path = [];
    for (let outer = node.parent; outer; outer = outer.parent) path.unshift(outer);
    for (const outer of path) this.fold(outer, true);
    if (node.inside) this.fold(node, true);
    else this.unfoldSome([node], LATER_SHOWN);
    return node.element;
  }
}

// The frame: panes can be hidden, and the lines between them dragged.

function addSplitter(next, isAcross) {
  const splitter = make("div", "splitter");
  next.before(splitter);
  splitter.onpointerdown = (start) => {
    let previous = splitter.previousElementSibling;
    while (previous.hidden) previous = previous.previousElementSibling;
    const [first, second] = [previous, next].map((each) => (isAcross ? each.offsetWidth : each.offsetHeight));
    const weight = [previous, next].reduce((sum, each) => sum + Number(getComputedStyle(each).flexGrow), 0);
    start.preventDefault();
    splitter.setPointerCapture(start.pointerId);
    splitter.onlostpointercapture = () => (splitter.onpointermove = null);
    splitter.onpointermove = (now) => {
      const moved = isAcross ? now.clientX - start.clientX : now.clientY - start.clientY;
      const share = Math.min(Math.max((first + moved) / (first + second), 0.08), 0.92);
      previous.style.flexGrow = weight * share;
      next.style.flexGrow = weight * (1 - share);
    };
  };
}

function arrange() {
  for (const group of [...document.querySelectorAll(".across, .down")].reverse()) {
    let isFirst = true;
    for (const member of group.querySelectorAll(":scope > :not(.splitter)")) {
      if (member.previousElementSibling) member.previousElementSibling.hidden = isFirst || member.hidden;
      isFirst &&= member.hidden;
    }
    group.hidden = isFirst;
  }
}

function frame() {
  for (const group of document.querySelectorAll(".across, .down")) {
    for (const member of [...group.children].slice(1)) addSplitter(member, group.matches(".across"));
  }
  for (const { section, content } of panes) {
    const button = make("button", "", section.ariaLabel);
    const show = (isShown) => {
      section.hidden = !isShown;
      button.ariaPressed = isShown;
      arrange();
    };
    button.onclick = () => show(section.hidden);
    document.querySelector("nav").append(button);
    show(!(section.id === "recipe" && content.querySelector(".empty")));
  }
  document.onkeydown = (event) => event.key === "Escape" && select({});
}

const NO_NEST = data.remarks.length ? "No loop nest was lifted. The remarks say why." : "The file has no loops.";
new Listing("source", data.sources, { context: 12, key: "places", tags: sourceTags(), emptyText: "This SDFG names no source lines." });
new Entries("remarks", data.remarks, showRemark, "The optimizer made no remarks.");
if (document.getElementById("profile")) new Entries("profile", regions(), showRegion, "No loop has run.");
new Graph("before", data.before, NO_NEST);
new Graph("after", data.after, NO_NEST);
new Recipe("recipe", data.steps, showStep, data.functions.length ? "A model that is cut into functions has no recipe." : "No step was taken.");
new Listing("code", data.code, { context: 3, key: "twins", emptyText: NO_NEST });
frame();
