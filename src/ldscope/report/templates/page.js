"use strict";
// Sorting, filtering and the choice of a trait. Cells are only ever set as text.

const MORE_ROWS = 200;
const collator = new Intl.Collator("en", { numeric: true });
const count = (n) => n.toLocaleString("en");
const dataIn = (element) => JSON.parse(element.querySelector("script").textContent);

// A P value that is too small for a float sorts by its logarithm, before all others.
function sortKey(cell) {
  const text = cell.replace(/[,<]/g, "").replace("inf", "Infinity");
  const [mantissa, exponent] = text.split("e").map(Number);
  return exponent < -300 ? exponent + Math.log10(mantissa) : Number(text);
}

// A column's cells, and keys to sort them by, of which a blank's is NaN.
function unpack({ numbers, labels, codes }) {
  if (numbers !== undefined) {
    const cells = numbers.split(" ");
    return { numeric: true, cells, keys: cells.map(sortKey) };
  }
  const ranks = new Map([...labels].sort(collator.compare).map((label, rank) => [label, rank]));
  const cells = codes.map((code) => labels[code]);
  return { numeric: false, cells, keys: cells.map((cell) => (cell ? ranks.get(cell) : NaN)) };
}

class Table {
  constructor(box) {
    const { columns, traits } = dataIn(box);
    this.columns = columns.map(unpack);
    this.traitColumns = traits.map((place) => this.columns[place]);
    this.order = [...this.columns[0].cells.keys()];
    this.trait = null;
    this.firstRows = Number(box.dataset.rows);
    this.body = box.querySelector("tbody");
    this.status = box.querySelector("[role=status]");
    this.search = box.querySelector("input");
    this.more = box.querySelector(".status button");
    this.headers = [...box.querySelectorAll("th")];

    this.search.hidden = this.order.length < 2;
    this.search.addEventListener("input", () => this.show());
    this.more.addEventListener("click", () => this.show(this.body.rows.length + MORE_ROWS));
    this.headers.forEach((header, place) => {
      const button = document.createElement("button");
      button.type = "button";
      button.textContent = header.textContent;
      button.setAttribute("aria-label", header.title);
      button.addEventListener("click", () => this.sort(place));
      header.replaceChildren(button);
    });
    this.show();
  }

  sort(place) {
    const header = this.headers[place];
    const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    this.headers.forEach((other) => other.removeAttribute("aria-sort"));
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const { keys } = this.columns[place];
    this.order.sort((a, b) => isNaN(keys[a]) - isNaN(keys[b]) || sign * (keys[a] - keys[b]) || 0);
    this.show();
  }

  matches() {
    const words = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const texts = this.columns.filter((column) => !column.numeric);
    const anyTrait = this.trait === null || !this.traitColumns.length;
    return this.order.filter(
      (row) =>
        (anyTrait || this.traitColumns.some(({ cells }) => cells[row] === this.trait)) &&
        words.every((word) => texts.some(({ cells }) => cells[row].toLowerCase().includes(word))),
    );
  }

  row(row) {
    const line = document.createElement("tr");
    for (const { numeric, cells, keys } of this.columns) {
      const cell = line.insertCell();
      cell.className = !numeric ? "text" : isNaN(keys[row]) ? "blank" : "";
      (numeric ? cell : cell.appendChild(document.createElement("bdi"))).textContent = cells[row];
    }
    return line;
  }

  show(most = this.firstRows) {
    const rows = this.matches();
    const shown = rows.slice(0, most);
    this.body.replaceChildren(...shown.map((row) => this.row(row)));
    this.more.hidden = shown.length === rows.length;
    const filtered = rows.length < this.order.length ? `; ${count(rows.length)} matched` : "";
    const whole = shown.length === this.order.length;
    this.status.textContent = whole ? "" : `Showing ${count(shown.length)} of ${count(this.order.length)} rows${filtered}.`;
  }
}

const tables = new Map([...document.querySelectorAll(".table")].map((box) => [box, new Table(box)]));

for (const select of document.querySelectorAll("nav select")) {
  const article = select.closest("article");
  const traits = dataIn(select.closest("nav"));
  traits.forEach((trait, place) => select.add(new Option(trait, place)));
  select.parentElement.hidden = false;
  select.addEventListener("change", () => {
    for (const box of article.querySelectorAll(".table")) {
      tables.get(box).trait = traits[select.value] ?? null;
      tables.get(box).show();
    }
    const readings = [...article.querySelectorAll("[data-reading]")];
    const chosen = readings.find(({ dataset }) => dataset.reading === select.value) ?? readings[0];
    readings.forEach((reading) => (reading.hidden = reading !== chosen));
  });
}
