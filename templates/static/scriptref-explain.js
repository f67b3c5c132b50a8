// Which entries an error is about. It follows script/pasted.py, script/errors.py and catalog/errors/recognition.py
// step by step, on the data of `Clues`, and a test holds it to their answers.
(() => {
  "use strict";

  const MAX_LINE = 4000;
  const MAX_CHAIN = 20;
  const MAX_MESSAGE = 8000;
  const API_RANK = 5;

  // Reading a paste

  const COLOUR = /(?:\x1b|\\x1b|\\u001b|\ufffd)\[[\d;]{0,24}m|\[[013][\d;]{0,24}m|\ufeff/g;
  const MARGIN = /^(?:\[rank\d+\]: ?|(?:> ?)+|\d{4}-\d\d-\d\dT[\d:.]+Z )/;
  const PYTEST = /^E(?: {3}| *$)/;
  const TRACEBACK = /Traceback \(most recent call last\)|^During handling of|^The above exception was/;
  const RAISED = /^\s*(?:(?:\w+\.)*\w*(?:Error|Exception|Warning)|what\(\)):(?: +|$)/;
  const FRAME = /^\s*(?:File "?)?(\S[^":]*(?::\\[^":]*)?\.py)\b/;
  const RUN_TOGETHER = new RegExp(
    String.raw`(File "[^"]*", line \d+(?:, in \S+)?)` +
      String.raw`|\s(?=[\w.]{0,80}Error: |\w{1,40}::[\w.]{1,80}\(|The original call|The following variants)` +
      String.raw`|(?<=:) (?=Expected a|Argument \w+ not|Keyword argument|Could not match)`,
    "g",
  );

  function pastedErrors(text) {
    const parts = [[]];
    for (const line of pastedLines(text)) {
      if (TRACEBACK.test(line)) parts.push([]);
      else parts.at(-1).push(line);
    }
    return parts
      .slice(-MAX_CHAIN)
      .map((part) => pastedError(part, parts.length === 1))
      .filter((error) => error?.message)
      .reverse();
  }

  function pastedLines(given) {
    let text = given.replace(COLOUR, "").replaceAll("\xa0", " ").trim();
    if (!/[\r\n]/.test(text)) text = text.replaceAll("\\n", "\n").replaceAll("\\'", "'").replaceAll('\\"', '"');
    if (!/[\r\n]/.test(text)) text = text.replace(RUN_TOGETHER, (_, file) => (file ? `\n${file}\n` : "\n"));
    const lines = text.split(/\r{0,2}\n|\r/).map((line) => line.slice(0, MAX_LINE).replace(MARGIN, ""));
    const reported = lines.filter((line) => PYTEST.test(line)).map((line) => line.slice(4));
    return (reported.length ? reported : lines).filter((line) => !line.startsWith("```"));
  }

  function pastedError(lines, isAll) {
    const marked = lines.findIndex((line) => line.includes("<--- HERE"));
    const start = (marked < 0 ? lines : lines.slice(0, marked)).findIndex((line) => RAISED.test(line));
    if (start < 0) return isAll ? parseError(lines) : null;
    const error = parseError([lines[start].replace(RAISED, ""), ...lines.slice(start + 1)]);
    return { ...error, frames: lines.slice(0, start).flatMap((line) => FRAME.exec(line)?.[1] ?? []) };
  }

  // Reading torch's text

  const MARK = /^[ \t]*(?:~+ *)?(?:\.\.\. *)?<--- HERE[ \t]*$/;
  const UNDERLINE = /^[ \t]*~+[ \t]*$/;
  const FILE = /^(?:Serialized)?[ \t]*File "(.*)", line (\d+)(?:, in (\S+))?[ \t]*$/;
  const CALLER = /^\s*'(.+)' is being compiled since it was called from '(.+)'\s*$/;
  const INNER_RAISED = /^[ \t]*(?:\w+\.)*\w*(?:Error|Exception): /;
  const OVERLOAD = /^(?:\w+::)?[\w.]+\(.*\) -> .*:$/;
  const ASIDES = /^ *(?:The original call is|Here are some suggestions|Could not find any)/;
  const LIBRARY = new RegExp(
    "(?:site|dist)-packages/(?:torch|einops|numpy)/" +
      "|/torch/(?:(?:nn|jit|distributions|autograd|amp|ao)/|(?:functional|overrides|_tensor)\\.py)" +
      "|/(?:python3\\.\\d+|Lib)/(?!(?:site|dist)-packages)",
  );
  const NAME = /(?<![\w.])[A-Za-z_][\w.]*/g;

  const indices = (lines, pattern) => lines.flatMap((line, index) => (pattern.test(line) ? index : []));
  const inLibrary = (place) => LIBRARY.test(place.file);

  function placesAt(lines, starts) {
    return starts.flatMap((start, index) => {
      const place = location(lines.slice(start, starts[index + 1]));
      return place ? { ...place, start } : [];
    });
  }

  function parseError(lines) {
    const starts = indices(lines, FILE);
    const traced = indices(lines, /Traceback of TorchScript/).at(-1);
    if (traced !== undefined) {
      const raised = indices(lines, INNER_RAISED).at(-1) ?? 0;
      const message = oneLine([lines[raised].replace(INNER_RAISED, ""), ...lines.slice(raised + 1)]);
      const places = placesAt(lines, starts.filter((start) => start > traced)).reverse();
      return { message, location: places[0], places, stage: "run", frames: [] };
    }
    const all = placesAt(lines, starts.length ? starts : [0]);
    const callers = all.filter(({ start }) => start && CALLER.test(lines[start - 1]));
    const own = all.slice(0, Math.min(1, all.length - callers.length));
    const message = oneLine(lines.slice(0, starts[0]).filter((line) => !CALLER.test(line)));
    const stage = all.some(({ file }) => file.startsWith("code/")) ? "load" : "compile";
    return { message, location: own[0], places: [...own, ...callers], stage, frames: [] };
  }

  function location(excerpt) {
    const header = FILE.exec(excerpt[0] ?? "");
    const file = header ? header[1].replaceAll("\\", "/") : "";
    const marked = excerpt.findIndex((line, index) => index && MARK.test(line));
    if (marked < 0) return header && { file, code: "", text: "" };
    const first = excerpt.findIndex((line, index) => index && (index === marked || UNDERLINE.test(line)));
    const [text, underline] = [excerpt[first - 1], excerpt[first]];
    const column = underline.length - underline.trimStart().length;
    const code = [...text].slice(column, column + underline.split("~").length - 1).join("");
    const isFlush = !column && !/^(?:[ \t@]|def |class )/.test(text);
    return { file, text, code: isFlush ? onlyName(text, code.length) : code };
  }

  function onlyName(text, length) {
    const fitting = (text.match(NAME) ?? []).filter((name) => name.length === length || name[length] === ".");
    const names = new Set(fitting.map((name) => name.slice(0, length)));
    return names.size === 1 ? [...names][0] : "";
  }

  function oneLine(lines) {
    const aside = lines.findIndex((line, index) => index && ASIDES.test(line));
    const kept = (aside < 0 ? lines : lines.slice(0, aside))
      .map((line) => line.trim())
      .filter((line) => !OVERLOAD.test(line) && !line.startsWith("The following variants"));
    const words = [...new Set(kept)].join(" ").trim().split(/\s+/).join(" ");
    return words.replace(/(?<![: ])[: ]+$|^[: ]+$/, "").replace(/ at$/, "");
  }

  // Recognising

  function recognise(error, clues) {
    const message = error.message.slice(0, MAX_MESSAGE);
    const operators = missingOperators(message, clues);
    if (operators.length) return [...new Set(operators)];
    const apiRank = API_RANK + (error.location && inLibrary(error.location) ? 3 : 0);
    const ranked = underlinedApis(error, clues).map((name) => [apiRank, name]);
    for (const [name, pattern] of clues.patterns) {
      const found = match(pattern, error, message);
      if (!found) continue;
      const api = (pattern.api ?? "").split("{}").join(found[1] ?? "");
      if (clues.unsupported.includes(api)) ranked.push([API_RANK, api], [API_RANK - 1, name]);
      ranked.push([pattern.rank ?? 0, name]);
    }
    ranked.sort(([first], [second]) => second - first);
    const highest = ranked[0]?.[0];
    const lowest = highest > 0 ? highest - 1 : highest;
    return [...new Set(ranked.filter(([rank]) => rank >= lowest).map(([, name]) => name))];
  }

  const usersPlace = (error) => error.places.find((place) => !inLibrary(place));

  function match(pattern, error, message) {
    const place = usersPlace(error) ?? error.location;
    const search = (expression, text) => new RegExp(expression ?? "").exec(text ?? "");
    const fits =
      (pattern.stage ? pattern.stage === error.stage : error.stage !== "load") &&
      search(pattern.code, place?.code) &&
      search(pattern.line, place?.text) &&
      files(error).some((file) => search(pattern.file, file));
    return fits && search(pattern.message, message);
  }

  function files({ places, frames }) {
    if (!places.length) return frames.length ? frames.map((file) => file.replaceAll("\\", "/")) : [""];
    const users = places.findIndex((place, index) => index && !inLibrary(place));
    return (users < 0 ? places : places.slice(0, users)).map((place) => place.file);
  }

  function missingOperators(message, clues) {
    return clues.converters.flatMap((converter) => {
      const names = new RegExp(converter).exec(message)?.[1].toLowerCase().match(/\b\w+::\w+|^\w+$/g);
      if (!names) return [];
      const known = new Map(clues.operators.map((operator) => [operator.toLowerCase(), operator]));
      return names.flatMap((name) => {
        const spellings = [name, `aten::${name}`, `aten::_${name}`, `aten::__${name}__`, `prim::${name}`];
        return known.get(spellings.find((each) => known.has(each))) ?? [];
      });
    });
  }

  function underlinedApis(error, clues) {
    const place = usersPlace(error);
    if (!place || error.stage !== "compile" || !/^[\w.]+$/.test(place.code)) return [];
    const code = place.code.replace(/^nn\./, "torch.nn.").replace(/^F\./, "torch.nn.functional.");
    const isDotted = code.includes(".");
    const name = isDotted ? code : place.text.includes(`${code}(`) ? `builtins.${code}` : "";
    const mayBeMethod = isDotted && !/^(?:(?:torch|np|numpy|math|random|einops)\.|self\.\w+$)/.test(code);
    const limited = [name, mayBeMethod ? `torch.Tensor.${code.split(".").at(-1)}` : ""].filter((each) =>
      clues.limits[each]?.some((words) => error.message.includes(words)),
    );
    return clues.unsupported.includes(name) ? [name, ...limited] : limited;
  }

  globalThis.scriptrefExplain = {
    /** The keys of topics, APIs or operators that `text` is about, the likeliest first. */
    explain(text, clues) {
      for (const error of pastedErrors(text)) {
        const entries = recognise(error, clues);
        if (entries.length) return entries;
      }
      return [];
    },

    /** Whether `text` looks like an error, known or not, and so unlike a name or some words. */
    isError(text) {
      return /<--- HERE|Traceback |(?:Error|Exception): |File "[^"]*", line \d/.test(text);
    },
  };
})();
