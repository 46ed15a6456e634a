// A sequence diagram, of the honest run or of an attack, which can be stepped through. Python has laid it out.
import { byId, element, withCode } from "./dom.js";

export class Drawing {
  #steps = [];
  #current = 0;
  #shown = null;

  constructor(pointAt) {
    this.pointAt = pointAt;
    byId("previous").onclick = () => this.#move(-1);
    byId("next").onclick = () => this.#move(1);
    byId("drawing").onkeydown = (event) => {
      const distance = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!distance || !this.#steps.length) return;
      event.preventDefault();
      this.#move(distance);
    };
  }

  show(caption, diagram, { isAttack }) {
    byId("drawing").hidden = false;
    byId("stepper").hidden = byId("honest").hidden = !isAttack;
    byId("caption").replaceChildren(...withCode(caption));
    const identity = JSON.stringify(diagram);
    if (identity === this.#shown) return; // The reader keeps their place.
    this.#shown = identity;
    this.#steps = isAttack ? diagram.steps : [];

    const lanes = diagram.lanes.map((lane) => {
      return element("b", { className: isAttack && lane === "Attacker" ? "attacker" : "" }, lane);
    });
    const rows = diagram.steps.map((step, index) => {
      const label = element(/arrow|statements/.test(step.shape) ? "code" : "span", {}, step.label);
      const shape = element("p", { className: step.shape }, label);
      shape.style.gridColumn = `${step.left} / ${step.right}`;
      return element("li", { onclick: () => (isAttack ? this.#goTo(index) : this.pointAt(step.line)) }, shape);
    });
    const sequence = element(
      "div",
      { className: `sequence ${isAttack ? "attack" : "honest"}` },
      element("div", { className: "lanes" }, ...lanes),
      element("ol", {}, ...rows),
    );
    sequence.style.setProperty("--lanes", lanes.length);
    byId("diagram").replaceChildren(sequence);
    if (isAttack) this.#describe(rows.length - 1);
  }

  hide() {
    byId("drawing").hidden = true;
  }

  /** Past the last step comes the first, so the story that opens at its end can be played from its start. */
  #move(distance) {
    this.#goTo((this.#current + distance + this.#steps.length) % this.#steps.length);
  }

  #goTo(index) {
    this.#describe(index).scrollIntoView({ block: "nearest" });
    this.pointAt(this.#steps[index].line);
  }

  #describe(index) {
    this.#current = index;
    const rows = [...byId("diagram").querySelectorAll("li")];
    rows.forEach((row, each) => (row.className = each > index ? "later" : each === index ? "current" : ""));
    const number = element("b", {}, `Step ${index + 1} of ${rows.length}`);
    byId("story").replaceChildren(number, " ", ...withCode(this.#steps[index].text));
    return rows[index];
  }
}
