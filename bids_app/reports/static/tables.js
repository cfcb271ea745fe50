"use strict";

/** A cell's number, or else its text; null if it is empty. */
function sortKey(cell) {
  const text = (cell.dataset.value ?? cell.querySelector("select")?.value ?? cell.textContent).trim();
  if (["", "–", "nan"].includes(text)) return null;
  const number = Number(cell.matches(".n") ? text.replace("−", "-").replace(/[,%<>]/g, "") : text);
  return Number.isNaN(number) ? text : number;
}

/** Empty cells stay last in both directions. */
function sortTable(table, header) {
  const direction = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = direction > 0 ? "ascending" : "descending";
  const collator = new Intl.Collator("en", { numeric: true });
  const rows = [...table.tBodies[0].rows].map((row) => [sortKey(row.cells[header.cellIndex]), row]);
  rows.sort(([a], [b]) => {
    if (a === null || b === null) return (a === null) - (b === null);
    const areNumbers = typeof a === "number" && typeof b === "number";
    return direction * (areNumbers ? a - b : collator.compare(a, b));
  });
  table.tBodies[0].append(...rows.map(([, row]) => row));
  fitTable(table);
}

/**
 * Calls `choose` with the row that is clicked or gets the keyboard's focus, so that the row in use
 * is always the one that is shown. The keys that would change a closed menu move among the rows.
 */
function onPick(table, choose) {
  const body = table.tBodies[0];
  for (const type of ["click", "focusin"]) body.addEventListener(type, (event) => choose(event.target.closest("tr")));
  body.addEventListener("keydown", (event) => {
    const rows = [...body.rows].filter((row) => row.offsetParent);
    const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -rows.length, End: rows.length, ArrowLeft: 0, ArrowRight: 0 }[event.key];
    if (step === undefined || event.altKey) return;
    event.preventDefault();
    const next = rows[Math.min(Math.max(rows.indexOf(event.target.closest("tr")) + step, 0), rows.length - 1)];
    if (!step) return;
    next.focus({ preventScroll: true });
    next.scrollIntoView({ block: "nearest" });
    choose(next);
  });
}

/** Only this row is a stop of the Tab key, which so leaves the table in one or two presses. */
function markCurrent(row) {
  for (const other of row.parentNode.rows) {
    other.ariaCurrent = other === row ? "true" : null;
    for (const stop of [other, ...other.querySelectorAll("select")]) stop.tabIndex = other === row ? 0 : -1;
  }
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** In a table that is too wide, a row becomes a block in which each cell shows its column's title. */
function labelCells(row, headers) {
  for (const cell of row.cells) cell.dataset.label = headers[cell.cellIndex].textContent;
  return row;
}

/** Stacks the table if its box would cut some of it off. */
function fitTable(table) {
  if (!table.matches(".stacks")) return;
  table.classList.remove("stacked");
  table.classList.toggle("stacked", table.parentNode.scrollWidth > table.parentNode.clientWidth + 1);
}

for (const table of document.querySelectorAll("table.sortable")) {
  if (table.tBodies[0].rows.length < 2) continue;
  for (const header of table.tHead.rows[0].cells) {
    const onclick = () => sortTable(table, header);
    header.append(element("button", { type: "button", onclick }, ...header.childNodes));
  }
}

for (const more of document.querySelectorAll(".more")) {
  const above = more.previousElementSibling;
  more.querySelector("button").onclick = () => {
    const table = above.querySelector("table") ?? above;
    table.classList.remove("short");
    fitTable(table);
    more.remove();
  };
}

for (const table of document.querySelectorAll("table.stacks")) {
  const headers = [...table.tHead.rows[0].cells];
  for (const row of table.tBodies[0].rows) labelCells(row, headers);
  fitTable(table);
  let widthPx = innerWidth; // a phone's height changes as it scrolls
  window.addEventListener("resize", () => {
    if (innerWidth !== widthPx) fitTable(table);
    widthPx = innerWidth;
  });
}
