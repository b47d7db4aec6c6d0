// Filters the pools, and lays one out only when it is opened.
"use strict";

const [search, tag, split, shown] = ["search", "tag", "split", "shown"].map((id) => document.getElementById(id));
const pools = [...document.querySelectorAll(".pool")].map((element) => {
  const sheet = element.querySelector("template").content;
  element.addEventListener("toggle", () => element.append(sheet.cloneNode(true)), { once: true });
  let text;
  const words = () => (text ??= `${element.querySelector("summary").textContent} ${sheet.textContent}`.toLowerCase());
  return { element, words, tags: element.dataset.tags.split(" ") };
});

function filter() {
  const terms = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const { element, words, tags } of pools) {
    element.hidden = !(
      (!tag.value || tags.includes(tag.value)) &&
      (!split.value || element.dataset.split === split.value) &&
      terms.every((term) => words().includes(term))
    );
  }
  shown.value = `${pools.filter((pool) => !pool.element.hidden).length} of ${pools.length}`;
}

for (const control of [search, tag, split]) control.addEventListener("input", filter);
filter();
