// The behaviour that every page has: the bugs' examples, the chart menus and the list's controls.
const PAGE_SIZE = 10;
const BUG_CONTEXT_CHARACTERS = 70;
const getElement = (id) => document.getElementById(id);
const formatCount = (count) => count.toLocaleString("en");

// `filters` maps the ID of a control to a predicate on an example and that control's value.
function filterExamples(examples, filters) {
  const activeFilters = Object.entries(filters)
    .map(([id, matches]) => [matches, getElement(id).value])
    .concat([[matchesQuery, normaliseForSearch(getElement("search").value)]])
    .filter(([, value]) => value);
  return examples.filter((example) =>
    activeFilters.every(([matches, value]) => matches(example, value)),
  );
}

function showPagination(start, listedCount, emptyMessage) {
  const end = Math.min(start + PAGE_SIZE, listedCount);
  getElement("count").textContent = listedCount
    ? `${formatCount(start + 1)}–${formatCount(end)} of ${formatCount(listedCount)}`
    : emptyMessage;
  getElement("previous").disabled = start === 0;
  getElement("next").disabled = end === listedCount;
}

for (const element of document.querySelectorAll("[data-diff]")) {
  const { columns, names } = JSON.parse(element.dataset.diff);
  element.replaceChildren(...renderColumns(columns, names, BUG_CONTEXT_CHARACTERS));
}
for (const menu of document.querySelectorAll(".chart-menu")) {
  const select = menu.querySelector("select");
  select.onchange = () =>
    menu
      .querySelectorAll(":scope > div")
      .forEach((panel, index) => (panel.hidden = index !== select.selectedIndex));
}
