// The corrected headline during a review. It must match evaluation/review_statistics.py.
function computeWilsonInterval(count, total) {
  const z = 1.959963984540054;
  const halfWidth = z * Math.sqrt((count * (total - count)) / total + (z * z) / 4);
  return [-1, 1].map((sign) => (count + (z * z) / 2 + sign * halfWidth) / (total + z * z));
}

// The sample is the longest prefix of the random order in which every finding has a verdict.
function getSample(run) {
  const verdicts = run.order.map((example) => run.choices.getVerdict(example, true));
  const size = verdicts.includes(null) ? verdicts.indexOf(null) : verdicts.length;
  const accepted = verdicts.slice(0, size).filter((verdict) => verdict === "accept").length;
  return { size, accepted, uncountedCount: verdicts.slice(size).filter(Boolean).length };
}

// Round the exact binary value half to even, as Python does. `toFixed(1)` alone gives 6.3 for 6.25.
function formatPercent(share, digits) {
  const options = {
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
    roundingMode: "halfEven",
  };
  return new Intl.NumberFormat("en", options).format((100 * share).toFixed(100));
}

function formatCorrectedHeadline(run, { size, accepted }) {
  const populationRate = run.populationSize / run.attacked;
  const acceptanceRate = accepted / size;
  const populationInterval = computeWilsonInterval(run.populationSize, run.attacked);
  const acceptanceInterval = computeWilsonInterval(accepted, size);
  const bounds = [-1, 1].map((sign, boundIndex) => {
    const margin = Math.hypot(
      acceptanceRate * (populationInterval[boundIndex] - populationRate),
      populationRate * (acceptanceInterval[boundIndex] - acceptanceRate),
    );
    return formatPercent(
      Math.min(Math.max(populationRate * acceptanceRate + sign * margin, 0), 1),
      0,
    );
  });
  const figure = `${formatPercent(populationRate * acceptanceRate, 1)}% [${bounds.join(", ")}]`;
  return (
    `${run.headline} corrected by a random sample of ${formatCount(size)}, ` +
    `with ${formatCount(accepted)} accepted: ${figure}.`
  );
}
