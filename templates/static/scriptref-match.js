// From what a user types or pastes to entries of the index, the best first.
"use strict";

window.scriptrefMatcher = (entries, { abbreviations, prefixes }) => {
  const TENSOR = "torch.Tensor.";
  const ERROR = /error|exception|unknown|cannot|can't|could not|not supported|n't supported|unsupported|expected|undefined|not valid|no attribute|<--- HERE/i;
  const NAME = /[\p{L}\p{N}_]+::[\p{L}\p{N}_]+|[\p{L}_][\p{L}\p{N}_]*(?:\.[\p{L}_][\p{L}\p{N}_]*)+|[\p{L}_][\p{L}\p{N}_]*(?=\()/gu;

  const ending = (name) => name.split(/\.|::/).pop();
  const squash = (text) => text.replace(/\s+/g, " ").replace(/[.: ]+$/, "").toLowerCase();
  const byName = new Map(entries.map((entry) => [entry.name, entry]));
  const owners = new Set(entries.flatMap((entry) => entry.namespace.split(".")));
  const byMessage = new Map();
  for (const entry of entries) {
    entry.lower = entry.name.toLowerCase();
    entry.ending = ending(entry.lower);
    entry.text = `${entry.lower} ${entry.title?.toLowerCase() ?? ""}`;
    for (const message of new Set(entry.messages.map(squash))) {
      if (!byMessage.has(message)) byMessage.set(message, []);
      byMessage.get(message).push(entry);
    }
  }

  /** The whole names that `F.gelu`, `x.view(2, 3)` or `aten::add.Tensor` may stand for, the likeliest first. */
  function spellings(typed) {
    const name = typed.replace(/\(.*/s, "").replace(/^[@.]/, (mark) => (mark === "." ? TENSOR : ""));
    if (!name || /\s/.test(name)) return [];
    const short = Object.keys(abbreviations).find((prefix) => name.toLowerCase().startsWith(prefix.toLowerCase()));
    const full = short ? abbreviations[short] + name.slice(short.length) : name;
    if (full.includes("::")) return [full.split(".")[0]];
    const names = prefixes.map((prefix) => prefix + full);
    const [owner, ...rest] = full.split(".");
    if (full.startsWith("torch.ops.")) names.push(rest.slice(1, 3).join("::"));
    // `scores.view` is a method of some tensor, unless `scores` is a namespace.
    if (rest.length && !owners.has(owner)) names.push(TENSOR + rest.at(-1));
    return names;
  }

  const resolve = (typed) => spellings(typed).map((name) => byName.get(name)).find(Boolean);

  function ranked(scored) {
    const isOperator = (entry) => entry.name.includes("::");
    return scored
      .filter(([, score]) => score > 0)
      .sort(([a, x], [b, y]) => y - x || isOperator(a) - isOperator(b) || a.name.length - b.name.length)
      .map(([entry]) => entry);
  }

  function byTyping(query) {
    const names = spellings(query);
    const lowered = names.map((name) => name.toLowerCase());
    const words = query.toLowerCase().split(/\s+/);
    const [exact, typed] = [resolve(query), query.toLowerCase()];
    const score = (entry) => {
      if (entry === exact) return 6;
      if (lowered.includes(entry.lower)) return 5;
      if (entry.ending === typed) return 4;
      if (entry.ending.startsWith(typed) || lowered.some((name) => entry.lower.startsWith(name))) return 3;
      if (words.every((word) => entry.text.includes(word))) return 2;
      // An argument such as `requires_grad` finds the APIs that reject it.
      return typed.includes("_") && entry.reason?.includes(query) ? 1 : 0;
    };
    return ranked(entries.map((entry) => [entry, score(entry)]));
  }

  function byError(pasted) {
    // torch's suggestions are the names that the error is not about.
    const text = pasted.replace(/Here are some suggestions:(\s+\w+::\w+)*/g, "");
    const scores = new Map();
    const add = (entry, points) => entry && scores.set(entry, (scores.get(entry) ?? 0) + points);

    // The probes' own errors: the fewer entries share one, the more it says.
    const squashed = squash(text);
    for (const [message, group] of byMessage) {
      if (containsWhole(squashed, message)) group.forEach((entry) => add(entry, 2 + 4 / group.length));
    }
    for (const [, operator] of text.matchAll(/builtin op: (\w+::\w+)/gi)) {
      add(byName.get(operator), 4);
      add(byName.get(operator.replace(/^aten::/, "torch.").replace(/^(\w+)::/, "torch.ops.$1.")), 5);
    }
    for (const [, type, attribute] of text.matchAll(/'(\w+)[^']*' object has no attribute(?: or method)? '(\w+)'/g)) {
      add(byName.get(`torch.${type}.${attribute}`) ?? byName.get(`${type.toLowerCase()}.${attribute}`), 8);
    }
    for (const [phrase] of squashed.matchAll(/keyword argument \w+ unknown/g)) {
      const rejecting = [...byMessage].filter(([message]) => message.includes(phrase)).flatMap(([, group]) => group);
      for (const entry of new Set(rejecting)) if (!scores.has(entry)) add(entry, 2);
    }
    for (const [, name] of text.matchAll(/built-in (?:function|method) (\w+)/g)) {
      entries.filter((entry) => ending(entry.name) === name).forEach((entry) => add(entry, 2));
    }
    for (const [entry, points] of quotedNames(text)) add(entry, points);
    return ranked([...scores]);
  }

  /** The entries in the source that an error quotes. That ends with the line at fault, and an underline. */
  function quotedNames(text) {
    const [before, underline = ""] = text.split(/(~+) <--- HERE/);
    const source = before.split(/File "[^"]*", line \d+/).pop();
    const points = ({ 0: name, index }) =>
      2.5 + index / source.length + (name.length === underline.length ? 2 : 0) + (resolve(name)?.reason ? 1 : 0);
    return new Map([...source.matchAll(NAME)].map((match) => [resolve(match[0]), points(match)]));
  }

  /** Whether `text` has `part`, and not just as the start of a longer name. */
  function containsWhole(text, part) {
    const at = text.indexOf(part);
    return at >= 0 && !/\w/.test(text[at + part.length] ?? "");
  }

  function editDistance(a, b) {
    let row = Array.from({ length: b.length + 1 }, (_, j) => j);
    for (let i = 0; i < a.length; i++) {
      const next = [i + 1];
      for (let j = 0; j < b.length; j++) next.push(Math.min(next[j] + 1, row[j + 1] + 1, row[j] + (a[i] !== b[j])));
      row = next;
    }
    return row[b.length];
  }

  function byLikeness(query) {
    const typed = ending(query.toLowerCase());
    const limit = typed.length < 3 ? 0 : typed.length < 5 ? 1 : 2;
    const alike = entries.filter((entry) => Math.abs(entry.ending.length - typed.length) <= limit);
    return ranked(alike.map((entry) => [entry, limit + 1 - editDistance(typed, entry.ending)])).slice(0, 10);
  }

  /** `how` says which way the entries were found: by "name", from an "error", or as "near" misses. A "vague" error has none. */
  return (query) => {
    if (!query) return { how: "name", entries };
    const sentence = /\s/.test(query);
    const looksLikeError = sentence && ERROR.test(query);
    const error = sentence ? byError(query) : [];
    const named = looksLikeError && error.length ? [] : byTyping(query);
    if (named.length) return { how: "name", entries: named };
    if (!sentence) return { how: "near", entries: byLikeness(query) };
    return { how: looksLikeError && !error.length ? "vague" : "error", entries: error };
  };
};
