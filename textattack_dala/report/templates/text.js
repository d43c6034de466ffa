// Renders a text with its edits marked. User text is inserted only as text nodes.
const CONTEXT_CHARACTERS = 160;
const CONTROL_PATTERN =
  /([\0-\x08\v\f\x0e-\x1f\x7f-\x9f\xad\u200b\u2060\ufeff\u202a-\u202e\u2066-\u2069])/u;
// An emoji is one match, so that its joiners and variation selectors are not shown.
const EDIT_PATTERN =
  /(\p{Extended_Pictographic}(?:[\ufe0f\p{Emoji_Modifier}]|\u200d\p{Extended_Pictographic})*|[^!-~])/u;
const INVISIBLE_PATTERN = /^[\s\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}]$/u;
const WHITESPACE_SYMBOLS = { " ": "␣", "\t": "⇥", "\n": "↵" };

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function formatCodePoint(character) {
  return `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
}

// Render each match of `pattern` with `renderMatch`, and the rest as plain text.
function renderMatches(text, pattern, renderMatch) {
  const fragment = new DocumentFragment();
  text.split(pattern).forEach((part, index) => fragment.append(index % 2 ? renderMatch(part) : part));
  fragment.normalize();
  return fragment;
}

const renderCodePoint = (character) => createElement("kbd", {}, formatCodePoint(character));
const renderUnchangedText = (text) => renderMatches(text, CONTROL_PATTERN, renderCodePoint);

// Keep `headLength` and `tailLength` characters of a long `text`, with a button for the rest.
function renderCollapsed(text, renderText, headLength, tailLength) {
  if (text.length <= 1.5 * (headLength + tailLength)) return renderText(text);
  const characters = [...text];
  const button = createElement("button", { className: "link", title: "Show the whole text" }, "[…]");
  const container = createElement(
    "span",
    {},
    renderText(characters.slice(0, headLength).join("").replace(/ \S{0,20}$/, " ")),
    button,
    renderText(characters.slice(characters.length - tailLength).join("").replace(/^\S{0,20} /, " ")),
  );
  button.onclick = () => container.replaceChildren(renderText(text));
  return container;
}

function renderEdit([original, replacement], contextLength) {
  const removeWhitespace = (text) => text.replace(/\s/g, "");
  const isWhitespaceEdit = removeWhitespace(original) === removeWhitespace(replacement);
  const isOriginalAscii = /^[\0-\x7f]+$/.test(original);
  const renderCharacter = (character) => {
    if (character in WHITESPACE_SYMBOLS)
      return character === " " && !isWhitespaceEdit ? character : WHITESPACE_SYMBOLS[character];
    if (INVISIBLE_PATTERN.test(character)) return renderCodePoint(character);
    // A homoglyph looks the same as the ASCII letter that it replaces.
    if (isOriginalAscii && /^\p{L}$/u.test(character))
      return createElement("abbr", { title: formatCodePoint(character) }, character);
    return character;
  };
  const renderText = (text) => renderMatches(text, EDIT_PATTERN, renderCharacter);
  return Object.entries({ del: original, ins: replacement })
    .filter(([, text]) => text)
    .map(([tag, text]) =>
      createElement(tag, {}, renderCollapsed(text, renderText, contextLength, contextLength)),
    );
}

// Return a paragraph for each column. A segment is a string, or [old, new] for an edit.
function renderColumns(columns, names, contextLength = CONTEXT_CHARACTERS) {
  return columns.map((segments, index) =>
    createElement(
      "p",
      { dir: "auto" },
      columns.length > 1 ? createElement("small", {}, `${names[index]}: `) : "",
      ...segments.flatMap((segment) =>
        Array.isArray(segment)
          ? renderEdit(segment, contextLength)
          : renderCollapsed(segment, renderUnchangedText, contextLength, contextLength),
      ),
    ),
  );
}

function renderCaption(classBefore, classAfter, attributes) {
  const [before, after] = [classBefore, classAfter].map((name) => createElement("bdi", {}, name));
  return createElement(
    "small",
    {},
    createElement("b", {}, before, " → ", after),
    ...attributes.filter(Boolean).map((attribute) => ` · ${attribute}`),
  );
}
