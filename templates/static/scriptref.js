// The search box, and following an anchor to the page that now holds it. Pages read well without either.
(() => {
  "use strict";

  const STATIC = new URL(".", document.currentScript.src);
  const ROOT = new URL("..", STATIC);
  const FILTERS = ["status", "namespace", "target", "release"];
  const USABLE = ["supported", "partial", "operator"];
  const PAGE_SIZE = 30;

  // Scripts, not fetch() or modules, since only scripts load from file://.
  const loadScript = (name) =>
    new Promise((resolve, reject) => {
      const script = document.createElement("script");
      Object.assign(script, { src: new URL(name, STATIC), onload: resolve, onerror: reject });
      document.head.append(script);
    });

  let loading;
  const loadIndex = () =>
    (loading ??= Promise.all(["scriptref-index.js", "scriptref-match.js"].map(loadScript)).then(() => {
      const { fields, values, rows, ...index } = window.scriptrefIndex;
      const entries = rows.map((row) => Object.fromEntries(fields.map((field, i) => [field, values[row[i]]])));
      return { ...index, entries, match: window.scriptrefMatcher(entries, index) };
    }));

  const urlOf = (entry) => new URL(`${entry.page}#${entry.anchor}`, ROOT);

  async function followAnchor() {
    const anchor = decodeURIComponent(location.hash.slice(1));
    if (!/\.|::/.test(anchor) || document.getElementById(anchor)) return;
    const entry = (await loadIndex()).entries.find((entry) => entry.anchor === anchor);
    if (entry && urlOf(entry).pathname !== location.pathname) location.replace(urlOf(entry));
  }

  /** Write `text` into `element`, with what is between backticks as code. It is never parsed as HTML. */
  function writeProse(element, text) {
    for (const [i, piece] of text.split(/`([^`]+)`/).entries()) {
      element.append(i % 2 ? Object.assign(document.createElement("code"), { textContent: piece }) : piece);
    }
  }

  class Finder {
    constructor(form, index) {
      this.form = form;
      this.index = index;
      this.input = form.elements.q;
      this.list = form.querySelector(".sr-results");
      this.controls = ["q", ...FILTERS].map((name) => form.elements[name]).filter(Boolean);
      this.shown = PAGE_SIZE;
      form.addEventListener("input", () => this.changed());
      form.addEventListener("submit", () => this.list.querySelector("a")?.click());
      form.addEventListener("keydown", (event) => this.moveFocus(event));
      form.elements.more.addEventListener("click", () => this.showMore());
      form.elements.unfilter.addEventListener("click", () => this.unfilter());
      this.update();
    }

    changed() {
      this.shown = PAGE_SIZE;
      this.update();
      const url = new URL(location);
      for (const { name, value } of this.controls) {
        if (value) url.searchParams.set(name, value);
        else url.searchParams.delete(name);
      }
      history.replaceState(null, "", url);
    }

    showMore() {
      const first = this.shown;
      this.shown += PAGE_SIZE * 5;
      this.update();
      this.list.querySelectorAll("a")[first].focus();
    }

    unfilter() {
      for (const control of this.controls) if (control !== this.input) control.value = "";
      this.changed();
      this.input.focus();
    }

    moveFocus(event) {
      const stops = [this.input, ...this.list.querySelectorAll("a")];
      const at = stops.indexOf(event.target);
      const next = { ArrowDown: stops[at + 1], ArrowUp: stops[at - 1], Escape: at > 0 && this.input }[event.key];
      if (at >= 0 && next) {
        event.preventDefault();
        next.focus();
      }
    }

    filters() {
      return Object.fromEntries(FILTERS.map((name) => [name, this.form.elements[name]?.value ?? ""]));
    }

    /** With a release chosen, an entry's status is the one that it had there. */
    statusOf(entry, { release }) {
      return release ? entry.history[this.index.releases.indexOf(release)] : entry.status;
    }

    fitOf(entry, { target }) {
      return entry.fits[this.index.targets.indexOf(target)];
    }

    passes(entry, filters) {
      const status = this.statusOf(entry, filters);
      return (
        (filters.status ? status === filters.status : !filters.release || USABLE.includes(status)) &&
        (!filters.namespace || entry.namespace === filters.namespace) &&
        (!filters.target || ![null, "blocked"].includes(this.fitOf(entry, filters)))
      );
    }

    say(key, value) {
      this.words ??= JSON.parse(this.form.querySelector("script").textContent);
      return (this.words[key] ?? key).replace("{}", () => value);
    }

    update() {
      const [query, filters] = [this.input.value.trim(), this.filters()];
      const active = this.controls.some((control) => control.value.trim());
      const { how, entries } = active ? this.index.match(query) : { entries: [] };
      const found = entries.filter((entry) => this.passes(entry, filters));
      const hidden = query ? entries.length - found.length : 0;
      const key = how === "vague" ? how : !found.length ? "none" : how !== "name" ? how : found.length === 1 ? "one" : "many";
      const count = [this.say(key, found.length.toLocaleString("en"))];
      if (hidden) count.push(this.say("hidden", hidden.toLocaleString("en")));

      this.form.querySelector(".sr-count").textContent = active ? count.join(" ") : "";
      this.list.replaceChildren(...found.slice(0, this.shown).map((entry) => this.result(entry, filters)));
      this.form.elements.more.hidden = found.length <= this.shown;
      this.form.elements.unfilter.hidden = !Object.values(filters).some(Boolean);
      this.form.querySelector(".sr-examples")?.toggleAttribute("hidden", active);
      const fulltext = this.form.querySelector(".sr-fulltext");
      fulltext.hidden = !query || ["error", "vague"].includes(how);
      fulltext.search = new URLSearchParams({ q: query });
    }

    result(entry, filters) {
      const item = this.form.querySelector("template").content.firstElementChild.cloneNode(true);
      const part = (selector) => item.querySelector(selector);
      const status = this.statusOf(entry, filters);
      part("a").href = urlOf(entry);
      part(".sr-name").textContent = entry.name;
      writeProse(part(".sr-title"), entry.title ?? "");
      part(".sr-badge").textContent = this.say(status);
      part(".sr-badge").classList.add(`sr-${status}`);
      part(".sr-meta").textContent = [
        filters.release && this.say("in", filters.release),
        filters.target && this.say(this.fitOf(entry, filters), filters.target),
      ].filter(Boolean).join(" · ");
      // The reason and the workaround were measured on the catalog's release, not on the chosen one.
      const current = status === entry.status;
      if (current && entry.reason) writeProse(part(".sr-reason"), entry.reason);
      else part(".sr-reason").remove();
      if (current && entry.workaround) writeProse(part(".sr-advice span"), entry.workaround);
      else part(".sr-advice").remove();
      return item;
    }
  }

  function startFinder(form) {
    for (const [name, value] of new URLSearchParams(location.search)) {
      const control = ["q", ...FILTERS].includes(name) && form.elements[name];
      if (!control) continue;
      control.value = value.replace(/\s+/g, " ");
      if (control.selectedIndex === -1) control.value = "";
    }
    form.addEventListener("submit", (event) => event.preventDefault());
    loadIndex().then(
      (index) => {
        new Finder(form, index);
        form.dataset.ready = "";
      },
      () => (form.querySelector(".sr-count").textContent = JSON.parse(form.querySelector("script").textContent).failed),
    );
  }

  function focusSearch(event) {
    const box = document.querySelector(".sr-finder input") ?? document.querySelector("input[name=q]");
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.altKey || !box) return;
    if (event.target.closest("input, textarea, select, [contenteditable]")) return;
    event.preventDefault();
    box.focus();
  }

  // The script is on every page of someone else's docs, and leaves those without the reference alone.
  if (document.querySelector(".scriptref")) {
    document.querySelectorAll(".sr-finder").forEach(startFinder);
    document.addEventListener("keydown", focusSearch);
    addEventListener("hashchange", followAnchor);
    followAnchor();
  }
})();
