// Text search that ignores case and tokenisation, so that "didn't," matches "did n't ,".
function normaliseForSearch(text) {
  return text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    .replace(/``|''|[“”]/g, '"')
    .replace(/[`‘’]/g, "'")
    .replace(/-lrb-/g, "(")
    .replace(/-rrb-/g, ")")
    .replace(/\s+/g, " ")
    .replace(/ ?([^\p{L}\p{M}\p{N} ]) ?/gu, "$1")
    .replace(/ n't/g, "n't")
    .replace(/\bcan not\b/g, "cannot")
    .trim();
}

// Whether the original or the edited text of `example` contains the normalised `query`.
function matchesQuery(example, query) {
  const joinSegments = (side) =>
    example.columns.map((segments) =>
      segments.map((segment) => (Array.isArray(segment) ? segment[side] : segment)).join(""),
    );
  example.searchText ??= [0, 1].flatMap(joinSegments).map(normaliseForSearch).join("\n");
  return example.searchText.includes(query);
}
