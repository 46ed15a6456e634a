// Connects the parts of the page, and holds the model that is open.
import { Analysis } from "./analysis.js";
import { byId, element, fromBase64, offerFile, tell, withCode } from "./dom.js";
import { Editor } from "./editor.js";
import { Engine } from "./engine.js";
import { example, showLibrary } from "./library.js";
import * as options from "./options.js";
import { Results } from "./results.js";
import * as shelf from "./shelf.js";
import { linkTo, modelInFile, modelInLink } from "./transfer.js";

const TYPING_PAUSE_MS = 150;
const THEME = "vestigia/theme-v1";
const BLANK = "attacker[active]\n\nprincipal Alice[\n\tgenerates secret\n]\n\nqueries[\n\tconfidentiality? secret\n]\n";

let id;
let isUnkept = false; // The browser's storage refused the latest edit.
let isSavePending = false;
const engine = new Engine();
const editor = new Editor(byId("editor"), engine, edited);
const results = new Results(editor);
const analysis = new Analysis(engine, results, currentModel);

function currentModel() {
  return { id, name: byId("name").value.trim() || "model.vp", text: editor.text, options: options.chosen() };
}

function open(model) {
  if (isUnkept && !confirm("Your latest edits could not be stored, and will be lost. Go on?")) return;
  isUnkept = false;
  byId("name").value = model.name;
  options.choose(model.options);
  editor.load(model.text);
  setId(model.id);
  results.clear();
  analysis.restart();
}

function setId(newId) {
  shelf.setCurrent((id = newId));
  const shown = example(id);
  byId("lesson").hidden = byId("twin").hidden = !shown;
  if (!shown) return;
  byId("lesson").replaceChildren(element("b", {}, `${shown.title}.`), " ", ...withCode(shown.lesson));
  byId("twin").textContent = shown.isBroken ? "Repair it" : "Break it";
  byId("twin").onclick = () => open(example(shown.twin));
}

/** What comes from outside goes beside the user's models, never over one. */
function adopt(model) {
  const same = (other) => ["name", "text", "options"].every((key) => JSON.stringify(other[key]) === JSON.stringify(model[key]));
  const kept = shelf.all().find(same) ?? { ...model, id: shelf.newId() };
  shelf.keep(kept);
  open(kept);
}

function edited() {
  analysis.restart(TYPING_PAUSE_MS);
  if (isSavePending) return;
  isSavePending = true;
  // A replacement is a deletion and then an insertion, and the text in between must not be stored.
  queueMicrotask(() => {
    isSavePending = false;
    if (example(id)) setId(shelf.newId());
    isUnkept = !shelf.keep(currentModel());
  });
}

/** Runs an action of the user's, and says what went wrong. */
const telling = (action) => async (event) => {
  byId("notice").hidden = true;
  try {
    await action(event);
  } catch (error) {
    tell(error.message || "The engine was restarted; try again.", "fail");
  }
};

const stem = () => currentModel().name.replace(/\.vp$/, "");
const save = () => offerFile(`${stem()}.vp`, editor.text);

const format = telling(async () => {
  const { text } = editor;
  const formatted = await engine.ask("format", { text });
  if (text === editor.text) editor.replace(formatted);
});

const followLink = telling(async () => {
  const fragment = location.hash;
  if (!fragment) return;
  history.replaceState(null, "", location.pathname + location.search); // A reload must find the edits, not the link.
  adopt(await modelInLink(fragment));
});

byId("name").oninput = options.form.oninput = edited;
options.form.onsubmit = (event) => event.preventDefault();
byId("notice").querySelector("button").onclick = () => (byId("notice").hidden = true);
byId("browse").onclick = () => showLibrary(open, id);
byId("new").onclick = () => {
  byId("library").close();
  adopt({ name: "model.vp", text: BLANK, options: {} });
};
byId("open").onclick = () => byId("file").click();
byId("file").onchange = telling(async ({ target }) => {
  const [file] = target.files;
  target.value = "";
  if (file) adopt(await modelInFile(file));
});
byId("save").onclick = save;
byId("format").onclick = format;
byId("stop").onclick = () => {
  analysis.stop();
  byId("resume").focus();
};
byId("resume").onclick = () => analysis.restart();

byId("share").onclick = telling(async () => {
  const field = element("input", { id: "link", readOnly: true, ariaLabel: "Link", value: await linkTo(currentModel()) });
  const isCopied = await navigator.clipboard?.writeText(field.value).then(() => true, () => false);
  const words = `${isCopied ? "Copied." : "Copy this link."} It holds the whole model, which no server sees.`;
  tell(element("label", {}, words, field), "pass");
  field.select();
});

for (const button of byId("downloads").children) {
  button.onclick = telling(async () => {
    byId("downloads").hidePopover();
    const name = stem() + button.dataset.suffix;
    offerFile(name, fromBase64(await engine.ask("download", { kind: button.dataset.kind })));
  });
}

const root = document.documentElement;
root.style.colorScheme = shelf.setting(THEME) ?? "";
byId("theme").onclick = () => {
  const isDark = root.style.colorScheme ? root.style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  shelf.setSetting(THEME, (root.style.colorScheme = isDark ? "light" : "dark"));
};

addEventListener("keydown", (event) => {
  const isSave = (event.ctrlKey || event.metaKey) && event.key === "s";
  const isFormat = event.altKey && event.shiftKey && event.code === "KeyF";
  if (!isSave && !isFormat) return;
  event.preventDefault();
  (isSave ? save : format)();
}, { capture: true });
addEventListener("hashchange", followLink);
addEventListener("beforeunload", (event) => isUnkept && event.preventDefault());
// Another tab has this model open too, and edited it. Following it keeps this tab from writing older text over that.
addEventListener("storage", ({ key }) => key === id && shelf.read(id) && open(shelf.read(id)));

open(example(shelf.current()) ?? shelf.read(shelf.current()) ?? example("needham-schroeder-broken"));
followLink();
