// The list of findings: filters, pagination and keyboard shortcuts. Only one page is rendered.
const runs = JSON.parse(getElement("data").textContent);
for (const run of runs) {
  run.choices = new Reviews(run);
  // The examples come in the run's random order.
  run.order = run.examples.filter((example) => example.inPopulation);
  run.examples.sort((a, b) => a.editCount - b.editCount || a.row - b.row);
}
let run;
let inSample = false;
let listedExamples = [];
let cursor = 0;
// The choices made since the cursor was last moved, with their `listedExamples` index.
let undoStack = [];
// Whether the reviewer put the cursor on the current finding, as opposed to `a`, `r` or a filter.
let isSelected = false;
const VIEW_KEY = `dala-view ${runs.map((run) => run.id).join(" ")}`;

const FILTERS = {
  kind: (example, kind) => example.kinds.includes(kind),
  class: (example, label) => example.label === Number(label),
  validity: (example, validity) => example.validity === validity,
  detection: (example, detection) => example.flagged.length > 0 === (detection === "detected"),
  review: (example, state) =>
    state === "conflicting"
      ? run.choices.getReview(example.id)?.hasConflict
      : `${run.choices.getVerdict(example) ?? "not review"}ed` === state,
};

function selectRun() {
  run = runs[getElement("attack").value];
  const listDistinct = (values) => [...new Set(run.examples.flatMap(values))];
  const setOptions = (id, choices) => {
    choices.sort(([a], [b]) => a.localeCompare(b));
    getElement(id).replaceChildren(
      new Option("any", ""),
      ...choices.map((choice) => new Option(...choice)),
    );
  };
  setOptions(
    "kind",
    listDistinct((example) => example.kinds).map((kind) => [kind, kind]),
  );
  setOptions(
    "class",
    listDistinct((example) => example.label).map((label) => [run.classes[label], label]),
  );
  // Default to the successes that the headline counts or, if there are none, relax the filters.
  const candidates = run.examples.filter(
    (example) => !run.requiresEvasion || !example.flagged.length,
  );
  const hasValidity = (validity) => candidates.some((example) => example.validity === validity);
  getElement("validity").value =
    run.requiresMeaning && hasValidity("meaning kept") && !hasValidity("not judged")
      ? "meaning kept"
      : "";
  getElement("detection").value = run.requiresEvasion && candidates.length ? "undetected" : "";
  getElement("detection").parentElement.hidden = !run.detectors.length;
  getElement("search").value = getElement("review").value = "";
  getElement("sources").textContent = run.verdictSources;
  getElement("cut").hidden = run.examples.length === run.successes;
  getElement("cut").textContent =
    `This page holds ${formatCount(run.examples.length)} of the ${formatCount(run.successes)} ` +
    "successes, drawn at random. results.jsonl has them all.";
}

function rebuildList() {
  listedExamples = inSample ? run.order : filterExamples(run.examples, FILTERS);
  getElement("filters").hidden = inSample;
  getElement("sampling").hidden = !inSample;
  getElement("browse").ariaPressed = !inSample;
  getElement("sample").ariaPressed = inSample;
  undoStack = [];
  isSelected = false;
  moveCursor(inSample ? getSample(run).size : 0, true);
  useStorage(() =>
    sessionStorage.setItem(
      VIEW_KEY,
      JSON.stringify({ inSample, attack: getElement("attack").value }),
    ),
  );
}

function restoreView() {
  const view = JSON.parse(sessionStorage.getItem(VIEW_KEY));
  if (!view) return;
  inSample = view.inSample;
  getElement("attack").value = view.attack;
}

const getPageStart = () => cursor - (cursor % PAGE_SIZE);
const getCurrentCard = () => getElement("examples").children[cursor % PAGE_SIZE];

function moveCursor(index, redraw = false) {
  const previousStart = getPageStart();
  cursor = Math.max(0, Math.min(index, listedExamples.length - 1));
  const start = getPageStart();
  const page = listedExamples.slice(start, start + PAGE_SIZE);
  if (redraw || start !== previousStart) {
    getElement("examples").replaceChildren(
      ...page.map((example, offset) => renderCard(run, example, inSample && start + offset + 1)),
    );
  }
  page.forEach((example, offset) => {
    const item = getElement("examples").children[offset];
    item.ariaCurrent = start + offset === cursor;
    item.tabIndex = start + offset === cursor ? 0 : -1;
    const verdict = run.choices.getVerdict(example, inSample);
    showVerdict(item, verdict, Boolean(verdict && run.choices.getReview(example.id).hasConflict));
  });
  const emptyMessage = run.successes ? "Nothing matches." : "No edit fooled the model.";
  showPagination(start, listedExamples.length, emptyMessage);
  preserveListPosition(showProgress);
}

// Run `update` without moving the list on screen, so that the pointer stays over the same button.
function preserveListPosition(update) {
  const getListTop = () => getElement("examples").getBoundingClientRect().top;
  const listTop = getListTop();
  // These blocks never shrink: at the top of the page, scrolling could not compensate for it.
  for (const block of document.querySelectorAll(".status"))
    block.style.minHeight = `${block.offsetHeight}px`;
  update();
  scrollBy(0, getListTop() - listTop);
}

function showProgress() {
  const reviews = run.choices.getReviews();
  const countVerdicts = (verdict) =>
    formatCount(reviews.filter((review) => review.verdict === verdict).length);
  const conflictCount = reviews.filter((review) => review.hasConflict).length;
  const conflicts = conflictCount ? `, ${formatCount(conflictCount)} conflicting` : "";
  getElement("tally").textContent =
    `${countVerdicts("accept")} accepted, ${countVerdicts("reject")} rejected${conflicts}`;
  getElement("save").disabled = runs.every((run) => !run.choices.localChoices.size);
  getElement("no-storage").hidden = !hasStorageFailed;
  const sample = getSample(run);
  const corrected = sample.size ? formatCorrectedHeadline(run, sample) : "";
  const gap = sample.uncountedCount
    ? ` No. ${sample.size + 1} has no answer, so later answers do not count yet.`
    : "";
  getElement("estimate").textContent = (corrected || "The corrected figure appears here.") + gap;
  getElement("corrected").hidden = !corrected;
  getElement("corrected").textContent =
    (runs.length > 1 ? `${getElement("attack").selectedOptions[0].text}: ` : "") + corrected;
}

function focusFinding(index) {
  moveCursor(index);
  getCurrentCard()?.focus({ preventScroll: true });
  getCurrentCard()?.scrollIntoView({ block: "nearest" });
}

function selectFinding(index) {
  undoStack = [];
  isSelected = true;
  moveCursor(index);
}

function moveSelection(offset) {
  selectFinding(cursor + offset);
  focusFinding(cursor);
}

function changePage(offset) {
  undoStack = [];
  isSelected = false;
  focusFinding(getPageStart() + offset * PAGE_SIZE);
}

// A text that is taller than half of the viewport need only fill that half.
function isCurrentOnScreen() {
  if (!getCurrentCard()) return false;
  const { top, bottom, height } = getCurrentCard().firstChild.getBoundingClientRect();
  return Math.min(bottom, innerHeight) - Math.max(top, 0) >= Math.min(height, innerHeight / 2) - 1;
}

function setVerdict(verdict) {
  undoStack.push({
    choice: run.choices.addChoice(listedExamples[cursor], verdict, inSample),
    index: cursor,
  });
  isSelected = false;
}

// If the current finding is off screen, the key only scrolls to it.
function answerAndAdvance(verdict) {
  if (!isCurrentOnScreen()) return focusFinding(cursor);
  const isUnanswered = (example) => !run.choices.getVerdict(example, inSample);
  const fillsSample = inSample && isUnanswered(listedExamples[cursor]);
  setVerdict(verdict);
  const nextUnanswered = fillsSample
    ? listedExamples.findIndex((example, index) => index > cursor && isUnanswered(example))
    : -1;
  focusFinding(Math.max(nextUnanswered, cursor + 1));
}

// Undo the last choice or, if the reviewer has selected a finding since, clear that one's verdict.
function undoChoice() {
  const last = undoStack.pop();
  if (last) run.choices.undoChoice(last.choice);
  else if (
    isSelected &&
    isCurrentOnScreen() &&
    run.choices.getVerdict(listedExamples[cursor], inSample)
  ) {
    run.choices.addChoice(listedExamples[cursor], null, inSample);
  }
  focusFinding(last?.index ?? cursor);
}

function saveReviews() {
  if (getElement("save").disabled) return;
  const name = `reviews-${runs[0].id.slice(0, 8)}.json`;
  downloadReviews(
    name,
    runs.flatMap((run) => [...run.choices.localChoices]),
  );
  hasUnsavedChoices = false;
  const commands = [
    `dala score RUN --reviews ${name}`,
    `dala export RUN --reviews ${name} --out findings.jsonl`,
  ];
  const [score, exported] = commands.map((command) => createElement("code", {}, command));
  getElement("saved").replaceChildren(
    score,
    " keeps these with the run. ",
    exported,
    " writes training data.",
  );
  getElement("saved").hidden = false;
}

function setMode(sampling) {
  inSample = sampling;
  rebuildList();
}

const KEYS = {
  j: () => moveSelection(1),
  k: () => moveSelection(-1),
  a: () => answerAndAdvance("accept"),
  r: () => answerAndAdvance("reject"),
  u: undoChoice,
  s: saveReviews,
  "/": () => (inSample && setMode(false), getElement("search").focus()),
};

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const arrow = event.target.closest("#examples") && { ArrowDown: "j", ArrowUp: "k" }[event.key];
  const key = arrow || event.key.toLowerCase();
  const leaveControl = ["enter", "escape"].includes(key) && (() => focusFinding(cursor));
  const action = event.target.matches("input, select") ? leaveControl : KEYS[key];
  if (!action) return;
  event.preventDefault();
  // Ignore auto-repeat for verdict keys, so that unread findings get no verdict.
  if (!event.repeat || "jk".includes(key)) action();
});

getElement("examples").onclick = ({ target }) => {
  const item = target.closest("li");
  if (!item) return;
  const index = getPageStart() + [...item.parentElement.children].indexOf(item);
  if (!target.matches(".choices button")) return selectFinding(index);
  cursor = index;
  // The buttons do not toggle, so a double click equals a single one, also for `u`.
  const isRepeat = target.ariaPressed === "true" && undoStack.at(-1)?.index === index;
  if (!isRepeat) setVerdict(target.value || null);
  item.focus({ preventScroll: true });
  moveCursor(cursor);
};
for (const button of document.querySelectorAll("[data-filter]")) {
  button.onclick = () => {
    getElement("attack").value = button.closest("[data-run]").dataset.run;
    selectRun();
    getElement(button.dataset.filter).value = button.value;
    setMode(false);
    getElement("findings").scrollIntoView();
    getCurrentCard()?.focus({ preventScroll: true });
  };
}
// After a selection with the pointer, return the keyboard shortcuts to the list.
for (const select of document.querySelectorAll("#findings select")) {
  let byPointer = false;
  select.addEventListener("pointerdown", () => (byPointer = true));
  select.addEventListener("keydown", () => (byPointer = false));
  select.onchange = () => {
    if (select.id === "attack") selectRun();
    // The default filters would hide conflicts on successes that the headline does not count.
    if (select.id === "review" && select.value === "conflicting")
      getElement("validity").value = getElement("detection").value = "";
    rebuildList();
    if (byPointer) select.blur();
  };
}
getElement("search").oninput = rebuildList;
getElement("browse").onclick = () => setMode(false);
getElement("sample").onclick = () => (setMode(true), focusFinding(cursor));
getElement("previous").onclick = () => changePage(-1);
getElement("next").onclick = () => changePage(1);
getElement("save").onclick = saveReviews;
window.addEventListener(
  "storage",
  () => (runs.forEach((run) => run.choices.loadStorage()), moveCursor(cursor)),
);
window.addEventListener("beforeunload", (event) => {
  if (hasStorageFailed && hasUnsavedChoices) event.preventDefault();
});
useStorage(restoreView);
selectRun();
rebuildList();
