// Renders one success in an attack's list.
function renderCard(run, example, sampleNumber) {
  const detectorNames = example.flagged.filter((name) => run.detectors.includes(name));
  const attributes = [
    sampleNumber && `No. ${sampleNumber}`,
    `row ${example.row}`,
    example.kinds.join(", "),
    detectorNames.length && `caught by ${detectorNames.join(", ")}`,
    !sampleNumber && [example.validity, example.reason].filter(Boolean).join(": "),
  ];
  const buttons = Object.entries({ Accept: "accept", Reject: "reject", Clear: "" }).map(
    ([name, value]) =>
      createElement("button", { className: name.toLowerCase(), value, tabIndex: -1 }, name),
  );
  const conflict = createElement(
    "small",
    { className: "conflict", hidden: true },
    "Reviewers disagree. Answer again to settle it.",
  );
  const caption = renderCaption(run.classes[example.label], run.classes[example.answer], attributes);
  const lines = renderColumns(example.columns, run.columns);
  return createElement(
    "li",
    {},
    createElement("div", {}, ...lines, caption, conflict),
    createElement("div", { className: "choices" }, ...buttons),
  );
}

function showVerdict(item, verdict, hasConflict) {
  item.dataset.verdict = verdict ?? "";
  for (const button of item.querySelectorAll(".accept, .reject"))
    button.ariaPressed = button.value === verdict;
  item.querySelector(".clear").disabled = !verdict;
  // A resolved conflict keeps its space, so that the cards below it do not move.
  const conflict = item.querySelector(".conflict");
  conflict.hidden &&= !hasConflict;
  conflict.style.visibility = hasConflict ? "" : "hidden";
}
