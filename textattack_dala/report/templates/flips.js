// The list of a scan's flips. Only one page is rendered.
const { columns: columnNames, flips } = JSON.parse(getElement("data").textContent);
const FILTERS = Object.fromEntries(
  ["perturbation", "before", "after"].map((key) => [key, (flip, value) => flip[key] === value]),
);
let listedFlips = [];
let pageStart = 0;

function renderFlip(flip) {
  const scores = flip.scores?.map((score) => score.toFixed(2)).join(" → ");
  const attributes = [scores && `score ${scores}`, `row ${flip.row}`, flip.perturbation];
  const caption = renderCaption(flip.before, flip.after, attributes);
  return createElement(
    "li",
    {},
    createElement("div", {}, ...renderColumns(flip.columns, columnNames), caption),
  );
}

function showPage(start) {
  pageStart = start;
  const page = listedFlips.slice(start, start + PAGE_SIZE);
  getElement("examples").replaceChildren(...page.map(renderFlip));
  showPagination(start, listedFlips.length, "Nothing matches.");
}

function changePage(offset) {
  showPage(pageStart + offset * PAGE_SIZE);
  getElement("examples").firstChild.scrollIntoView({ block: "nearest" });
}

function rebuildList() {
  listedFlips = filterExamples(flips, FILTERS);
  showPage(0);
}

getElement("filters").oninput = rebuildList;
getElement("previous").onclick = () => changePage(-1);
getElement("next").onclick = () => changePage(1);
for (const button of document.querySelectorAll("[data-filter]")) {
  button.onclick = () => {
    for (const id of ["search", ...Object.keys(FILTERS)]) getElement(id).value = "";
    getElement(button.dataset.filter).value = button.value;
    rebuildList();
    getElement("flips").scrollIntoView();
  };
}
rebuildList();
