// Sorts a table by the title that is clicked, and filters all tables by the words in the search box.
const collator = new Intl.Collator(undefined, { numeric: true });
const search = document.querySelector("input");
const filters = [];

function compare(one, other) {
  const isNumber = one.dataset.key && other.dataset.key;
  return isNumber ? one.dataset.key - other.dataset.key : collator.compare(one.textContent, other.textContent);
}

for (const table of document.querySelectorAll("table")) {
  const body = table.tBodies[0];
  const rows = [...body.rows];
  const texts = new Map(rows.map((row) => [row, [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase()]));
  const count = document.createElement("output");
  table.parentElement.after(count);

  table.tHead.addEventListener("click", (event) => {
    const title = event.target.closest("th");
    const sign = title.ariaSort === "ascending" ? -1 : 1;
    for (const each of title.parentElement.cells) each.ariaSort = null;
    title.ariaSort = sign > 0 ? "ascending" : "descending";
    rows.sort((one, other) => sign * compare(one.cells[title.cellIndex], other.cells[title.cellIndex]));
    body.replaceChildren();
    for (const row of rows) body.append(row);
  });

  filters.push((words) => {
    for (const row of rows) row.hidden = !words.every((word) => texts.get(row).includes(word));
    const shown = rows.filter((row) => !row.hidden).length;
    count.value = words.length ? `${shown} of ${rows.length} rows` : "";
    table.closest("section").hidden = !shown;
  });
}

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const each of filters) each(words);
}

// The words are kept in the address, so that they survive Back and a reload.
function restore() {
  search.value = new URLSearchParams(location.hash.slice(1)).get("filter") ?? "";
  filter();
}

search.hidden = !filters.length;
search.addEventListener("input", () => {
  filter();
  history.replaceState(null, "", `#${new URLSearchParams({ filter: search.value })}`);
});
addEventListener("pageshow", restore);
addEventListener("hashchange", restore);
