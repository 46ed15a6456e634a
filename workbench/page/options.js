// The form with the options of `vestigia verify`. An empty field stands for the command's default.
import { byId } from "./dom.js";

export const form = byId("options");

export function chosen() {
  const options = {};
  for (const field of form.elements) {
    if (field.type === "checkbox") options[field.name] = field.checked;
    else if (field.value) options[field.name] = field.type === "number" ? field.valueAsNumber : field.value;
  }
  return options;
}

export function choose(options) {
  form.reset();
  for (const field of form.elements) {
    const value = options[field.name];
    if (field.type === "checkbox") field.checked = value === true;
    else if (["string", "number"].includes(typeof value)) field.value = value;
  }
}

/** What is wrong with the first field that is, if any. */
export function complaint() {
  const field = [...form.elements].find((each) => !each.validity.valid);
  return field && `${field.labels[0].firstChild.textContent.trim()}: ${field.validationMessage}`;
}
