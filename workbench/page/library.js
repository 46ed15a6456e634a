// The dialog with the gallery and the user's own models.
import { byId, element, withCode } from "./dom.js";
import facts from "./facts.js";
import * as shelf from "./shelf.js";

/** The gallery's models and their broken twins. One becomes the user's own, as a copy, when it is edited. */
export const examples = facts.gallery.flatMap(({ name, title, teaches, fault, text, broken }) => [
  { id: name, twin: `${name}-broken`, name: `${name}.vp`, title, lesson: teaches, text, options: {} },
  { id: `${name}-broken`, twin: name, name: `${name}-broken.vp`, title, lesson: fault, text: broken, options: {}, isBroken: true },
]);

export const example = (id) => examples.find((each) => each.id === id);

export function showLibrary(openModel, currentId) {
  const opener = (model, label, className = "") => {
    const onclick = () => {
      byId("library").close();
      openModel(model);
    };
    return element("button", { className, onclick }, label);
  };

  const cards = examples.filter((model) => !model.isBroken).map((model) => {
    const buttons = [opener(model, "Sound", "pass"), opener(example(model.twin), "Broken twin", "fail")];
    for (const button of buttons) button.ariaLabel = `${model.title}: ${button.textContent}`;
    const lesson = element("p", {}, ...withCode(model.lesson));
    return element("li", {}, element("h3", {}, model.title), lesson, element("div", {}, ...buttons));
  });
  byId("gallery").replaceChildren(...cards);

  const rows = shelf.all().map((model) => {
    const onclick = () => {
      if (!confirm(`Delete ${model.name} from this browser?`)) return;
      shelf.remove(model.id);
      row.remove();
      if (model.id === currentId) openModel(examples[0]);
    };
    const edited = element("time", { className: "quiet" }, new Date(model.edited).toLocaleString());
    const remove = element("button", { onclick, ariaLabel: `Delete ${model.name}` }, "Delete");
    const row = element("li", {}, opener(model, model.name), edited, remove);
    return row;
  });
  byId("saved").replaceChildren(...rows);
  byId("library").showModal();
}
