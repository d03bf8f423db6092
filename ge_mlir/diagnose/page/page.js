const collator = new Intl.Collator(undefined, { numeric: true });

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const numeric = header.classList.contains("number");
  // The largest numbers are the interesting ones, so they come first.
  const descending = header.ariaSort ? header.ariaSort === "ascending" : numeric && header.cellIndex > 0;
  const keyed = Array.from(body.rows, (row) => {
    const cell = row.cells[header.cellIndex];
    return [numeric ? Number(cell.dataset.value ?? cell.textContent) : cell.textContent, row];
  });
  const compare = numeric ? (a, b) => (a > b) - (a < b) : collator.compare;
  keyed.sort(([a], [b]) => (descending ? compare(b, a) : compare(a, b)));
  body.replaceChildren();
  for (const [, row] of keyed) body.append(row);
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = descending ? "descending" : "ascending";
}

for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => sortBy(button.parentNode));
}
for (const input of document.querySelectorAll("input[data-table]")) {
  input.addEventListener("input", () => {
    const wanted = input.value.toLowerCase();
    for (const row of document.getElementById(input.dataset.table).tBodies[0].rows) {
      row.hidden = !row.textContent.toLowerCase().includes(wanted);
    }
  });
}
