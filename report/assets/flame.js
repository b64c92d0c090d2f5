// Zoom, search and keyboard for each flame graph of a report.

const ROW = 20;
const PADDING = 4;
const HINT = "Click a box to zoom. Arrows move, Enter zooms, Escape resets, / searches.";

/**
 * @typedef {object} Box
 * @property {Element} group
 * @property {Element} rect
 * @property {Element} text
 * @property {string} title "name · file (amount, share)"
 * @property {string} place The title without its numbers.
 * @property {number} start
 * @property {number} width
 * @property {number} top
 * @property {Box | undefined} parent
 */

/**
 * @template {Element} T
 * @param {Element} within
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T}
 */
function find(within, selector, type) {
  const found = within.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`the flame graph has no ${selector}`);
  return found;
}

/**
 * The boxes that inferno drew, each caller just before its callees.
 * @param {Element} section
 * @returns {Box[]}
 */
function readBoxes(section) {
  /** @type {Box[]} */
  const boxes = [...section.querySelectorAll(".boxes > g")].map((group) => {
    const rect = find(group, "rect", SVGElement);
    const title = find(group, "title", SVGElement).textContent ?? "";
    return {
      group,
      rect,
      text: find(group, "text", SVGElement),
      title,
      place: title.slice(0, title.lastIndexOf(" (")),
      start: Number(rect.getAttribute("fg:x")),
      width: Number(rect.getAttribute("fg:w")),
      top: Number(rect.getAttribute("y")),
      parent: undefined,
    };
  });
  boxes.sort((a, b) => a.start - b.start || a.top - b.top);
  /** @type {Map<number, Box>} */
  const lastInRow = new Map();
  for (const box of boxes) {
    box.parent = lastInRow.get(box.top - ROW);
    lastInRow.set(box.top, box);
  }
  return boxes;
}

/**
 * @param {Box} box
 * @param {number} room In characters.
 */
function label(box, room) {
  if (room < 3) return "";
  const name = [...(box.place.split(" · ")[0] ?? "")];
  return name.length <= room ? name.join("") : `${name.slice(0, room - 1).join("")}…`;
}

class FlameGraph {
  /**
   * @param {Element} section
   * @param {Box[]} boxes
   * @param {Box} root
   */
  constructor(section, boxes, root) {
    this.boxes = boxes;
    this.root = root;
    this.zoomed = root;
    this.current = root;
    this.canvas = find(section, ".canvas", HTMLElement);
    this.svg = find(section, "svg", SVGElement);
    this.details = find(section, ".details", HTMLElement);
    this.input = find(section, "input", HTMLInputElement);
    this.matched = find(section, "output", HTMLElement);
    this.details.textContent = HINT;
    find(section, ".controls", HTMLElement).hidden = false;
    find(section, ".reset", HTMLElement).addEventListener("click", () => this.zoom(root));
    for (const box of boxes) {
      box.group.addEventListener("click", () => this.zoom(box));
      box.group.addEventListener("mouseenter", () => (this.details.textContent = box.title));
    }
    this.input.addEventListener("input", () => this.search(this.input.value));
    this.canvas.addEventListener("keydown", (event) => this.press(event));
    window.addEventListener("resize", () => this.draw());
    this.draw();
    const marked = boxes.find((box) => box.group.matches(".culprit, .rose, .fell"));
    if (marked) this.reveal(marked);
  }

  draw() {
    const { start, width, top } = this.zoomed;
    const pixels = this.canvas.clientWidth;
    this.root.text.textContent = "0000000000";
    const character = this.root.text.getBoundingClientRect().width / 10 || 7.2;
    let bottom = top;
    for (const box of this.boxes) {
      const from = Math.max(0, (box.start - start) / width);
      const share = Math.min(1, (box.start + box.width - start) / width) - from;
      box.group.classList.toggle("away", share <= 0);
      box.group.classList.toggle("above", box.top < top);
      if (share <= 0) continue;
      box.rect.setAttribute("x", `${100 * from}%`);
      box.rect.setAttribute("width", `${100 * share}%`);
      box.text.setAttribute("x", `${100 * from}%`);
      box.text.setAttribute("dx", `${PADDING}`);
      box.text.textContent = label(box, Math.floor((share * pixels - 2 * PADDING) / character));
      bottom = Math.max(bottom, box.top);
    }
    this.svg.setAttribute("height", `${bottom + ROW - this.root.top}`);
  }

  /** @param {Box} box */
  zoom(box) {
    this.zoomed = box;
    this.draw();
    this.select(box);
  }

  /** @param {Box} box */
  select(box) {
    this.current.group.classList.remove("current");
    this.current = box;
    box.group.classList.add("current");
    this.details.textContent = box.title;
    this.reveal(box);
  }

  /**
   * Scrolls the graph, and not the page, until a box and a few of its callees are in view.
   * @param {Box} box
   */
  reveal(box) {
    const top = box.top - this.root.top;
    const least = top + 4 * ROW - this.canvas.clientHeight;
    this.canvas.scrollTop = Math.min(top, Math.max(least, this.canvas.scrollTop));
  }

  /** @param {string} query Plain text, in any case. */
  search(query) {
    const wanted = query.trim().toLowerCase();
    let covered = 0;
    let end = 0;
    for (const box of this.boxes) {
      const matches = wanted !== "" && box !== this.root && box.place.toLowerCase().includes(wanted);
      box.group.classList.toggle("match", matches);
      // A match under another one is already counted.
      if (matches && box.start >= end) {
        covered += box.width;
        end = box.start + box.width;
      }
    }
    const found = covered > 0 ? `${((100 * covered) / this.root.width).toFixed(1)}% matched` : "no match";
    this.matched.textContent = wanted === "" ? "" : found;
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const shown = this.boxes.filter((box) => !box.group.classList.contains("away"));
    const row = shown.filter((box) => box.top === this.current.top);
    /** @param {Box | undefined} box */
    const move = (box) => this.select(box ?? this.current);
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowUp: () => move(this.current.parent),
      ArrowDown: () => move(shown.find((box) => box.parent === this.current)),
      ArrowLeft: () => move(row[row.indexOf(this.current) - 1]),
      ArrowRight: () => move(row[row.indexOf(this.current) + 1]),
      Enter: () => this.zoom(this.current),
      Escape: () => this.zoom(this.root),
      "/": () => this.input.focus(),
    };
    const action = actions[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}

for (const section of document.querySelectorAll(".flame")) {
  const boxes = readBoxes(section);
  if (boxes[0]) new FlameGraph(section, boxes, boxes[0]);
}
