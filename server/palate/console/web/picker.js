// A search box with a list of suggestions, for the keyboard and the pointer alike.

import { turns } from "./api.js";
import { fill, h } from "./dom.js";

let pickers = 0;

/** `search` gives [value, content] pairs for a text. Enter, with none marked, gives `onText` the text. */
export function picker({ label, placeholder, search, onPick, onText }) {
  const id = `suggestions-${++pickers}`, nextTurn = turns();
  const list = h("ul.suggestions", { id, role: "listbox", "aria-label": label, hidden: true, tabindex: -1, onmousedown: (event) => event.preventDefault() });
  const input = h("input", { placeholder, role: "combobox", "aria-controls": id, "aria-expanded": "false", "aria-autocomplete": "list", autocomplete: "off", spellcheck: "false", maxlength: 512 });
  let found = [], marked = -1, timer;

  function mark(place) {
    marked = place;
    [...list.children].forEach((option, own) => option.setAttribute("aria-selected", own === place));
    list.children[place]?.scrollIntoView({ block: "nearest" });
    input.setAttribute("aria-activedescendant", place < 0 ? "" : `${id}-${place}`);
  }

  function show(options, message) {
    found = options;
    fill(list, message && h("li.muted", message), options.map(([value, content], place) =>
      h("li", { id: `${id}-${place}`, role: "option", onclick: () => choose(onPick, value) }, content)));
    list.hidden = !list.children.length;
    input.setAttribute("aria-expanded", !list.hidden);
    mark(-1);
  }

  function close() {
    clearTimeout(timer);
    nextTurn();
    show([]);
  }

  function choose(act, value) {
    close();
    act(value, input);
  }

  async function suggest() {
    const isLatest = nextTurn();
    if (list.hidden) show([], "Searching…");
    const [options, message] = await search(input.value).then(
      (options) => [options, !options.length && "Nothing matches."], (error) => [[], error.message]);
    if (isLatest()) show(options, message);
    return isLatest();
  }

  /** The list may still be that of an earlier text. */
  async function chooseFirst() {
    clearTimeout(timer);
    if ((await suggest()) && found.length) choose(onPick, found[0][0]);
  }

  input.addEventListener("click", suggest);
  input.addEventListener("blur", close);
  input.addEventListener("input", () => {
    clearTimeout(timer);
    nextTurn();
    mark(-1);
    timer = setTimeout(suggest, 180);
  });
  input.addEventListener("keydown", ({ key }) => {
    if (key === "Escape") close();
    else if (key === "ArrowDown" && list.hidden) suggest();
    else if (key === "ArrowDown" && found.length) mark((marked + 1) % found.length);
    else if (key === "ArrowUp" && found.length) mark(marked > 0 ? marked - 1 : found.length - 1);
    else if (key === "Enter" && marked >= 0) choose(onPick, found[marked][0]);
    else if (key === "Enter" && onText) choose(onText, input.value);
    else if (key === "Enter") chooseFirst();
  });
  return Object.assign(h("div.picker", h("label.field", h("span", label), input), list), { input });
}
