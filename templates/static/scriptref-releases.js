// What changes from one release to another, in either direction, from the changes of each release between.
(() => {
  "use strict";

  const OPEN_UP_TO = 20;
  const form = document.querySelector(".sr-comparison");
  const { from, to } = form.elements;
  const releases = [...from.options].map((option) => option.value);
  const changes = [...form.querySelectorAll("[data-release]")];

  /** What the changes to one name come to. Something that came and went between the two releases is no change. */
  function effectOf(steps, upwards) {
    const [first, last] = [steps[0].dataset, steps.at(-1).dataset];
    const [inOlder, inNewer] = [first.kind !== "added", last.kind !== "removed"];
    const [before, after] = upwards ? [inOlder, inNewer] : [inNewer, inOlder];
    const loss = first.subject === "api" ? "compile" : "load";
    if (before !== after) return before ? loss : "gain";
    if (!before) return null;
    return upwards && steps.some(({ dataset }) => dataset.kind === "changed" && "breaking" in dataset) ? loss : "other";
  }

  function update() {
    const [older, newer] = [from.selectedIndex, to.selectedIndex].sort((a, b) => a - b);
    const between = releases.slice(older + 1, newer + 1);
    const byName = new Map();
    for (const change of changes.filter((each) => between.includes(each.dataset.release))) {
      const name = `${change.querySelector("code").textContent} ${change.dataset.subject}`;
      byName.set(name, [...(byName.get(name) ?? []), change]);
    }
    const upwards = from.selectedIndex < to.selectedIndex;
    const names = [...byName.keys()].sort();
    for (const group of form.querySelectorAll("[data-effect]")) {
      const own = names.map((name) => byName.get(name)).filter((steps) => effectOf(steps, upwards) === group.dataset.effect);
      group.querySelector("ul").replaceChildren(...own.map(oneItem));
      group.querySelector("summary span").textContent = own.length;
      group.open = ["compile", "load"].includes(group.dataset.effect) && own.length <= OPEN_UP_TO;
    }
    form.querySelector(".sr-count").hidden = upwards || older === newer;
  }

  function oneItem([first, ...later]) {
    const item = first.cloneNode(true);
    for (const step of later) item.lastElementChild.append("; ", ...step.lastElementChild.cloneNode(true).childNodes);
    return item;
  }

  function restore() {
    form.reset();
    const given = new URLSearchParams(location.search);
    for (const select of [from, to]) if (releases.includes(given.get(select.name))) select.value = given.get(select.name);
    update();
  }

  form.addEventListener("input", () => {
    history.pushState(null, "", `?${new URLSearchParams(new FormData(form))}`);
    update();
  });
  addEventListener("popstate", restore);
  restore();
  form.hidden = false;
})();
