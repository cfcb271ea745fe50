// Finding a person in a table. Its first rows stand in the page, and the rest are unpacked on demand.

const MOST_FOUND = 50;

async function unpackColumns(base64) {
  const stream = new Blob([bytesOf(base64)]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

/** The places of the labels that hold what was typed; of a whole label, only its own. */
function matches(labels, typed) {
  const wanted = typed.toLowerCase(), whole = [], partial = [];
  labels.forEach((label, place) => {
    const text = label.toLowerCase();
    if (text === wanted || text === `sub-${wanted}`) whole.push(place);
    else if (text.includes(wanted)) partial.push(place);
  });
  return whole.length ? whole : partial;
}

for (const roster of document.querySelectorAll(".roster")) {
  const input = roster.querySelector("input"), status = roster.querySelector("[role=status]");
  const table = roster.querySelector("table"), headers = [...table.tHead.rows[0].cells];
  const listed = [...table.tBodies[0].rows];
  let unpacking;
  const newRow = (columns, place) => {
    const cells = columns.map((column, number) => element(number ? "td" : "th", { className: headers[number].className }, column[place]));
    return labelCells(element("tr", {}, ...cells), headers);
  };
  const show = (rows, remark) => {
    table.tBodies[0].replaceChildren(...rows);
    status.textContent = remark;
    fitTable(table);
  };
  input.oninput = async () => {
    const columns = await (unpacking ??= unpackColumns(roster.querySelector("script").textContent));
    const typed = input.value.trim();
    roster.classList.toggle("searching", Boolean(typed));
    if (!typed) return show(listed, "");
    const found = matches([...listed.map((row) => row.cells[0].textContent.trim()), ...columns[0]], typed);
    const rows = found.slice(0, MOST_FOUND).map((place) => listed[place] ?? newRow(columns, place - listed.length));
    const more = `The first ${MOST_FOUND} of ${found.length.toLocaleString("en")} rows. Type more of the label.`;
    show(rows, found.length > MOST_FOUND ? more : found.length ? "" : "Nobody here has that label.");
  };
}
