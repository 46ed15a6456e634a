// The right half of the page: the verdict, each query's result, and which diagram is shown.
import { byId, element, withCode } from "./dom.js";
import { Drawing } from "./drawing.js";

const TONES = { holds: "pass", attack: "fail", undecided: "inconclusive" };
const HONEST_RUN = Symbol();

export class Results {
  #queries = [];
  #honestRun = null;
  #chosen = null; // The text of a query, HONEST_RUN, or null for the first attack.

  constructor(editor) {
    this.editor = editor;
    this.drawing = new Drawing((line) => editor.pointAt(line));
    byId("honest").onclick = () => {
      this.#choose(HONEST_RUN);
      byId("diagram").focus();
    };
  }

  /** For another model. */
  clear() {
    this.#queries = [];
    this.#chosen = null;
    for (const id of ["queries", "remarks"]) byId(id).replaceChildren();
    this.drawing.hide();
  }

  /** The text or the options have changed. What is on show stays, to keep the page calm, but has no verdicts. */
  outdate(summary) {
    this.#setState("checking", summary);
    byId("progress").removeAttribute("value");
    byId("findings").inert = true;
    byId("error").hidden = true;
    for (const badge of byId("queries").querySelectorAll(".badge")) Object.assign(badge, { className: "badge", textContent: "outdated" });
    for (const coverage of byId("queries").querySelectorAll("small")) coverage.textContent = "";
    this.editor.showVerdicts([]);
    this.editor.pointAt(null);
  }

  refuse(message) {
    this.#setState("error", message);
  }

  showError(error) {
    this.refuse("Nothing is verified while the model has an error.");
    this.editor.showError(error);
    Object.assign(byId("error"), { hidden: false, onclick: () => this.editor.goTo(error.line) });
    byId("error").replaceChildren(element("b", {}, `Line ${error.line}:`), " ", ...withCode(error.message));
  }

  stop() {
    this.#setState("stopped", "The analysis was stopped, so this is no verdict.");
    for (const badge of byId("queries").querySelectorAll(".checking")) badge.textContent = "stopped";
  }

  show(honestRun, { queries, verdict, summary, remarks = [], assumptions = [] }) {
    const decided = queries.filter((query) => query.isFinal).length;
    this.#setState(verdict ?? "checking", summary ?? `${decided} of ${queries.length} queries decided`);
    if (decided) byId("progress").value = decided / queries.length;
    const isNews = byId("findings").inert || verdict || JSON.stringify(queries) !== JSON.stringify(this.#queries);
    if (!isNews) return;
    [this.#queries, this.#honestRun] = [queries, honestRun];
    byId("findings").inert = false;
    byId("queries").replaceChildren(...queries.map((query) => this.#row(query)));
    byId("remarks").replaceChildren(
      ...remarks.map((remark) => element("li", { className: "remark" }, ...withCode(remark))),
      ...assumptions.map((assumption) => element("li", { className: "quiet" }, "Assumed: ", ...withCode(assumption))),
    );
    this.editor.showVerdicts(queries);
    this.#choose(this.#chosen);
  }

  #setState(state, summary) {
    document.body.dataset.state = state;
    byId("status").className = { error: "fail", stopped: "inconclusive" }[state] ?? state;
    byId("verdict").textContent = state;
    if (byId("summary").textContent !== summary) byId("summary").textContent = summary;
    byId("stop").hidden = byId("progress").hidden = state !== "checking";
    byId("resume").hidden = state !== "stopped";
    byId("export").disabled = !["pass", "fail", "inconclusive"].includes(state);
  }

  #row(query) {
    const [tone, word] = query.isFinal ? [TONES[query.status], query.status] : ["checking", "checking"];
    const select = () => {
      this.#choose(query.attack ? query.query : HONEST_RUN);
      this.editor.pointAt(query.line);
    };
    const button = element(
      "button",
      { onclick: select },
      element("span", { className: `badge ${tone}` }, word),
      element("code", {}, query.query),
      element("small", {}, query.coverage),
    );
    return element("li", {}, button);
  }

  #choose(choice) {
    this.#chosen = choice;
    const attacked = this.#queries.filter((query) => query.attack);
    const shown = choice === HONEST_RUN ? null : (attacked.find((query) => query.query === choice) ?? attacked[0]);
    byId("queries").querySelectorAll("button").forEach((button, index) => {
      button.ariaCurrent = String(this.#queries[index] === shown);
    });
    if (shown) this.drawing.show(`The attack on \`${shown.query}\``, shown.attack, { isAttack: true });
    else this.drawing.show("The honest run", this.#honestRun, { isAttack: false });
  }
}
