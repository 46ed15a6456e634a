// Strings only ever enter the page as text nodes, so a model's names and comments cannot become markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Text in which `backticks` mark code. */
export function withCode(text) {
  return text.split("`").map((part, index) => (index % 2 ? element("code", {}, part) : part));
}

export function tell(message, tone = "inconclusive") {
  const notice = byId("notice");
  Object.assign(notice, { hidden: false, className: tone });
  notice.querySelector("p").replaceChildren(message);
}

export function offerFile(name, content) {
  const href = URL.createObjectURL(new Blob([content]));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const fromBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
