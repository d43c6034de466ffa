// The union of the run's choices and this browser's. It must match evaluation/review_log.py.
let hasStorageFailed = false;
let hasUnsavedChoices = false;

class Reviews {
  // Finding ID -> choice ID -> choice.
  history = new Map();
  // The choices made in this browser: all that a saved file holds.
  localChoices = new Set();

  constructor(run) {
    this.run = run;
    // One key for each choice, so that two tabs do not overwrite each other.
    this.prefix = `dala-choice ${run.id} `;
    this.format1Prefix = `dala-review ${run.id} `;
    this.rowByFinding = new Map(run.examples.map((example) => [example.id, example.row]));
    for (const choice of run.reviews) this.mergeChoice(choice);
    this.loadStorage();
  }

  // Only adds, so a choice that localStorage refused stays in memory.
  loadStorage() {
    for (const [key, value] of useStorage(() => Object.entries(localStorage)) ?? []) {
      const choice = useStorage(() => this.parseStorageItem(key, value));
      if (this.rowByFinding.has(choice?.finding)) this.localChoices.add(this.mergeChoice(choice));
    }
  }

  parseStorageItem(key, value) {
    if (key.startsWith(this.prefix)) return JSON.parse(value);
    if (!key.startsWith(this.format1Prefix)) return null;
    // A format 1 item has no time and replaces nothing, so it cannot hide a verdict of the run.
    const finding = key.slice(this.format1Prefix.length);
    const [verdict, sampled] = JSON.parse(value);
    const id = `${finding}-${verdict ?? "clear"}-${Number(sampled)}`;
    const row = this.rowByFinding.get(finding);
    return {
      run: this.run.id,
      finding,
      row,
      verdict,
      sampled,
      id,
      time: 0,
      replaces: [],
      format_1_source: "browser",
    };
  }

  mergeChoice(choice) {
    if (!this.history.has(choice.finding)) this.history.set(choice.finding, new Map());
    const choices = this.history.get(choice.finding);
    if (!choices.has(choice.id)) choices.set(choice.id, choice);
    if (choice.undone) choices.get(choice.id).undone = true;
    return choices.get(choice.id);
  }

  // A null verdict clears the finding. It replaces only what this page holds, like any choice.
  addChoice(example, verdict, inSample) {
    const choice = this.mergeChoice({
      run: this.run.id,
      finding: example.id,
      row: example.row,
      verdict,
      sampled: verdict !== null && (inSample || this.getVerdict(example, true) !== null),
      id: crypto.getRandomValues(new BigUint64Array(1))[0].toString(16),
      time: Date.now(),
      replaces: this.getActiveChoices(example.id).map((active) => active.id),
    });
    this.storeChoice(choice);
    return choice;
  }

  // The choice stays in the file, because the run may already store it.
  undoChoice(choice) {
    choice.undone = true;
    this.storeChoice(choice);
  }

  storeChoice(choice) {
    this.localChoices.add(choice);
    hasUnsavedChoices = true;
    useStorage(() => localStorage.setItem(this.prefix + choice.id, JSON.stringify(choice)));
  }

  getActiveChoices(finding) {
    return [...(this.history.get(finding)?.values() ?? [])].filter((choice) => !choice.undone);
  }

  getReview(finding) {
    if (!this.history.has(finding)) return null;
    const active = this.getActiveChoices(finding);
    const replacedIds = new Set(active.flatMap((choice) => choice.replaces));
    const current = active.filter((choice) => choice.verdict && !replacedIds.has(choice.id));
    if (!current.length) return null;
    const { verdict } = current.sort(comparePrecedence).at(-1);
    return {
      verdict,
      sampled: current.some((choice) => choice.sampled),
      hasConflict: current.some((choice) => choice.verdict !== verdict),
    };
  }

  getReviews() {
    return [...this.history.keys()].map((finding) => this.getReview(finding)).filter(Boolean);
  }

  // In the sample, a verdict given under Browse must be given again, or selection would bias it.
  getVerdict(example, inSample = false) {
    const review = this.getReview(example.id);
    return review && (review.sampled || !inSample) ? review.verdict : null;
  }
}

function comparePrecedence(first, second) {
  const compareBy = (getKey) => getKey(first) - getKey(second);
  return (
    compareBy((choice) => choice.time) ||
    compareBy((choice) => choice.format_1_source !== "browser") ||
    compareBy((choice) => choice.verdict === "reject")
  );
}

// Return the result of `access`, or undefined if the browser's storage is blocked, full or corrupt.
function useStorage(access) {
  try {
    return access();
  } catch {
    hasStorageFailed = true;
  }
}

function downloadReviews(name, reviews) {
  const link = document.createElement("a");
  const text = JSON.stringify({ format: 2, reviews }, null, 1) + "\n";
  link.href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  link.download = name;
  link.click();
}
