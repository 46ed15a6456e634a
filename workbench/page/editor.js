// Ace, taught the language. Python supplies the words, the errors, completions and explanations.
import { element, withCode } from "./dom.js";
import facts from "./facts.js";

const { Range } = ace.require("ace/range");
const { HoverTooltip } = ace.require("ace/tooltip");
const { Mode: TextMode } = ace.require("ace/mode/text");
const { TextHighlightRules } = ace.require("ace/mode/text_highlight_rules");

function languageMode() {
  const anyOf = (words) => `\\b(?:${words.join("|")})\\b`;
  class Rules extends TextHighlightRules {
    $rules = {
      start: [
        { token: "comment", regex: "//.*" },
        { token: "comment", regex: "/\\*", next: "comment" },
        { token: "function", regex: `${anyOf(facts.primitives)}(?=\\s*[(\\[])`, caseInsensitive: true },
        { token: "keyword", regex: anyOf(facts.keywords) },
        { token: "principal", regex: "\\w+(?=\\s*(?:->|→|\\[))" },
        { token: ["operator", "principal"], regex: "(->|→)(\\s*\\w*)" },
        { token: "operator", regex: "[?^=]" },
        { token: "identifier", regex: "\\w+" },
      ],
      comment: [{ token: "comment", regex: "\\*/", next: "start" }, { defaultToken: "comment" }],
    };
  }
  const mode = Object.assign(new TextMode(), { HighlightRules: Rules, lineCommentStart: "//" });
  mode.$behaviour = mode.$defaultBehaviour;
  mode.getNextLineIndent = (state, line, tab) => mode.$getIndent(line) + (line.trimEnd().endsWith("[") ? tab : "");
  return mode;
}

/** The little Markdown that explanations use: fenced code, paragraphs and backticks. */
function rendered(markdown) {
  const blocks = markdown.split(/```\w*\n?/).map((part, index) => {
    return index % 2 ? element("pre", {}, part.trim()) : element("p", {}, ...withCode(part.trim()));
  });
  return element("div", { className: "explanation" }, ...blocks);
}

export class Editor {
  #ace;
  #markers = { verdicts: [], step: [] };

  constructor(container, engine, onEdit) {
    this.onEdit = onEdit;
    this.#ace = ace.edit(container, {
      enableBasicAutocompletion: true,
      enableKeyboardAccessibility: true,
      enableLiveAutocompletion: true,
      liveAutocompletionThreshold: 3,
      showFoldWidgets: false,
      showPrintMargin: false,
      textInputAriaLabel: "Model",
    });
    this.#ace.renderer.setScrollMargin(10, 10);
    this.#ace.renderer.setPadding(12);
    this.#ace.completers = [{ getCompletions: (...given) => this.#complete(engine, given.at(-1)) }];
    const tooltip = new HoverTooltip();
    tooltip.setDataProvider(async (event) => {
      const [text, offset] = [this.text, this.#ace.session.doc.positionToIndex(event.getDocumentPosition())];
      const found = await engine.ask("hover", { text, offset }).catch(() => null);
      if (found && text === this.text) tooltip.showForRange(this.#ace, this.#range(found), rendered(found.markdown), event);
    });
    tooltip.addToEditor(this.#ace);
  }

  get text() {
    return this.#ace.getValue();
  }

  /** Another model, with an undo history of its own. */
  load(text) {
    const session = ace.createEditSession(text, languageMode());
    session.setOptions({ newLineMode: "unix", tabSize: 4, useSoftTabs: false, useWorker: false, wrap: true });
    session.on("change", () => this.onEdit());
    this.#markers = { verdicts: [], step: [] };
    this.#ace.setSession(session);
  }

  /** An edit that can be undone. */
  replace(text) {
    const cursor = this.#ace.getCursorPosition();
    if (text !== this.text) this.#ace.session.doc.setValue(text);
    this.#ace.selection.moveToPosition(cursor);
  }

  showError(error) {
    const range = this.#range({ start: error.start, end: Math.max(error.end, error.start + 1) });
    this.#mark("verdicts", [[range, "mistake", "text"]]);
    this.#ace.session.setAnnotations([{ row: error.line - 1, text: error.message, type: "error" }]);
  }

  showVerdicts(queries) {
    // Of several queries on one line, the worst is drawn last, over the others.
    const order = ["holds", "undecided", "attack"];
    const sorted = queries.toSorted((one, other) => order.indexOf(one.status) - order.indexOf(other.status));
    const byLine = new Map(sorted.map((query) => [query.line, query.isFinal ? query.status : "undecided"]));
    this.#mark("verdicts", [...byLine].map(([line, status]) => [this.#line(line), `verdict ${status}`, "fullLine"]));
    this.#ace.session.clearAnnotations();
  }

  /** Points at a line, or at none, without taking the focus. */
  pointAt(line) {
    this.#mark("step", line ? [[this.#line(line), "pointed", "fullLine"]] : []);
    if (line && !this.#ace.isRowFullyVisible(line - 1)) this.#ace.scrollToLine(line - 1, true, true);
  }

  goTo(line) {
    this.#ace.gotoLine(line, 0, true);
    this.#ace.focus();
  }

  async #complete(engine, answer) {
    const found = await engine.ask("complete", { text: this.text }).catch(() => []);
    answer(
      null,
      found.map(({ label, kind, detail, documentation }) => ({
        value: label,
        meta: kind,
        docText: [detail && `${label}(${detail})`, documentation].filter(Boolean).join("\n\n"),
      })),
    );
  }

  #mark(layer, markers) {
    const { session } = this.#ace;
    for (const id of this.#markers[layer]) session.removeMarker(id);
    this.#markers[layer] = markers.map((marker) => session.addMarker(...marker));
  }

  #line(line) {
    return new Range(line - 1, 0, line - 1, Infinity);
  }

  #range({ start, end }) {
    const { doc } = this.#ace.session;
    return Range.fromPoints(doc.indexToPosition(start), doc.indexToPosition(end));
  }
}
