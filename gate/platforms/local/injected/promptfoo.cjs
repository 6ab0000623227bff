// The gate's part inside promptfoo. Node loads it first (`--require`), and it adds itself to `promptfoo eval` as an
// extension, however that command was started. It lists the cells of the matrix, runs the chosen ones, and writes
// each result as a line of JSON. Checked against promptfoo 0.126.0.
const crypto = require("node:crypto");
const fs = require("node:fs");

const { EVAL_GATE_RESULTS, EVAL_GATE_PLAN, EVAL_GATE_CASES } = process.env;
const LONGEST_TEXT = 30000;
const PROVIDER_ERROR = 2;

/** For each test that is run, its cells by column. A test carries its place in this list in its metadata. */
const running = [];

function addArguments(argv) {
  // A promptfoo that a provider starts is no part of the suite.
  delete process.env.EVAL_GATE_PLAN;
  if (EVAL_GATE_CASES) {
    // The user's own reports keep the first run. Our `-o` also overrides the config's `outputPath`.
    let option = "";
    const kept = argv.filter((word) => {
      option = word.startsWith("-") ? word : option;
      return !/^(-o|--output)($|=)/.test(option);
    });
    argv.splice(0, argv.length, ...kept, "--no-write", "--no-share", "-o", `${EVAL_GATE_RESULTS}.csv`);
  }
  argv.push("--no-cache", "--no-table", "--no-progress-bar", "-x", `file://${__filename}:goLast`);
}

/** The config's own hooks may add tests, and they come after those of the command line. */
function goLast(hook, { suite }) {
  if (hook === "beforeAll") {
    suite.extensions.push(...["beforeAll", "afterEach", "afterAll"].map((name) => `file://${__filename}:${name}`));
  }
}

function beforeAll({ suite }) {
  const defaults = typeof suite.defaultTest === "object" ? suite.defaultTest : {};
  const columns = columnsOf(suite);
  const tests = testsOf(suite, defaults).map((entry) => ({ ...entry, cells: cellsOf(entry, defaults, columns) }));
  const cells = tests.flatMap((entry) => entry.cells);
  tellApart(cells);
  const graded = cells.filter((cell) => cell.graded);
  append(EVAL_GATE_PLAN, {
    cases: graded.map(({ id, name, unnamed, fingerprint }) => ({ id, name, unnamed, fingerprint })),
    left_out: cells.filter((cell) => !cell.graded).map((cell) => cell.name),
    model: modelOf(suite),
    in_order:
      tests.some(({ test }) => test.options?.storeOutputAs) ||
      suite.prompts.some((prompt) => /\b_conversation\b/.test(prompt.raw)),
  });
  const whole = () => tests.map(({ test, cells }) => tagged(test, cells));
  return { suite: { ...suite, tests: EVAL_GATE_CASES ? chosenOf(graded) : whole(), scenarios: [] } };
}

/** Other providers are paths and addresses, which can hold a secret. */
function modelOf(suite) {
  const ids = suite.providers.map((provider) => provider.id());
  return ids.filter((id) => /^(?!(exec|python|golang|ruby):)[\w-]+:\w[\w.:/-]*$/.test(id)).join(", ") || null;
}

function chosenOf(cells) {
  const byId = new Map(cells.map((cell) => [cell.id, cell]));
  const chosen = JSON.parse(fs.readFileSync(EVAL_GATE_CASES, "utf8")).filter((id) => byId.has(id));
  return chosen.map((id) => {
    const cell = byId.get(id);
    const { provider, prompt } = cell.column;
    // An assertion that compares columns needs them all. Rows that nobody asked for are dropped.
    const only = cell.compares ? {} : { providers: [provider.label || provider.id()], prompts: [prompt.label] };
    return tagged({ ...cell.test, ...only }, [cell]);
  });
}

function tagged(test, cells) {
  running.push(new Map(cells.map((cell) => [cell.column.index, cell])));
  // The gate does its own repeating. This overrides `--repeat` and the config.
  const options = { ...test.options, repeat: 1 };
  return { ...test, options, metadata: { ...test.metadata, evalGate: running.length - 1 } };
}

// The matrix, built as promptfoo builds it

function columnsOf(suite) {
  const columns = [];
  for (const provider of suite.providers) {
    const overrides = suite.providerPromptMap ?? {};
    const allowed = overrides[provider.label] ?? overrides[provider.id()] ?? provider.prompts;
    suite.prompts.forEach((prompt, position) => {
      if (!isAllowed([prompt.label, prompt.id], allowed)) return;
      // Where there is only one, it is not named: a change of the model or of the prompt's file keeps every case.
      const names = [
        suite.providers.length > 1 && (provider.label || provider.id()),
        suite.prompts.length > 1 && promptName(prompt, position),
      ];
      columns.push({ index: columns.length, provider, prompt, names: names.filter(Boolean) });
    });
  }
  return columns;
}

/** promptfoo's label ends with the prompt's whole text, unless the user gave one. */
function promptName({ label, raw }, position) {
  if (label === raw) return `prompt ${position + 1}`;
  return label.split(": ")[0].replace(`${process.cwd()}/`, "");
}

function isAllowed(names, references) {
  const matches = (name, reference) =>
    name === reference ||
    name.startsWith(`${reference}:`) ||
    (reference.endsWith("*") && name.startsWith(reference.slice(0, -1)));
  const known = names.filter(Boolean).map(withoutFolder);
  return !Array.isArray(references) || references.some((each) => known.some((name) => matches(name, withoutFolder(each))));
}

function withoutFolder(name) {
  return name.replace(`${process.cwd()}/`, "").replace("file://./", "file://");
}

/** One for each test, scenario row and value of a list variable. `own` holds the variables that are not defaults. */
function testsOf(suite, defaults) {
  const plain = suite.tests?.length ? suite.tests : suite.scenarios ? [] : [{}];
  const entries = plain.map((test) => ({ test, own: Object.keys(test.vars ?? {}) }));
  const rows = (suite.scenarios ?? []).flatMap(({ config, tests }) => config.map((row) => [row, tests ?? [{}]]));
  rows.forEach(([row, tests], index) => {
    for (const test of tests) {
      const merged = { ...defaults, ...row, ...test, assert: [...(row.assert ?? []), ...(test.assert ?? [])] };
      for (const part of ["vars", "options", "metadata"]) {
        merged[part] = { ...defaults[part], ...row[part], ...test[part] };
      }
      merged.metadata.conversationId ??= `__scenario_${index}__`;
      entries.push({ test: merged, own: Object.keys({ ...row.vars, ...test.vars }) });
    }
  });
  return entries.flatMap((entry) => expanded(entry, defaults));
}

function expanded({ test, own }, defaults) {
  const options = { ...defaults.options, ...test.options };
  const vars = { ...defaults.vars, ...test.vars };
  const off = /^(1|true|yes)$/i.test(process.env.PROMPTFOO_DISABLE_VAR_EXPANSION ?? "");
  const expands = !(off || options.disableVarExpansion || options.transformVars);
  const lists = Object.keys(vars).filter((name) => expands && Array.isArray(vars[name]) && typeof vars[name][0] === "string");
  let combinations = [vars];
  for (const name of lists) {
    combinations = combinations.flatMap((each) => vars[name].map((value) => ({ ...each, [name]: value })));
  }
  return combinations.map((each) => ({ test: { ...test, vars: each }, own: [...new Set([...own, ...lists])] }));
}

function cellsOf({ test, own }, defaults, columns) {
  const options = { ...defaults.options, ...test.options };
  const assertions = [...(options.disableDefaultAsserts ? [] : (defaults.assert ?? [])), ...(test.assert ?? [])];
  const vars = Object.fromEntries([...own].sort().map((name) => [name, test.vars[name]]));
  const values = Object.values(vars).map(asText).join(", ");
  const compares = assertions.some(({ type }) => type === "select-best" || type === "max-score");
  const hasGlob = Object.values(test.vars).some((value) => /^file:\/\/.*[*?{[]/.test(asText(value)));
  const shared = {
    test,
    values,
    compares,
    graded: assertions.length > 0,
    // Its grade is final only at the end, or it has a number of rows that only promptfoo knows.
    late: compares || hasGlob || Boolean(options.transformVars),
    fingerprint: digest([vars, assertions.map(withoutProvider), test.threshold ?? defaults.threshold]),
    expected: assertions.map(({ type, value }) => (value === undefined ? type : `${type}: ${asText(value)}`)).join("\n"),
  };
  // promptfoo numbers the rows of a CSV file, and the numbers move when one is inserted.
  const description = /^Row #\d+$/.test(test.description) ? "" : (test.description ?? "");
  const id = `${description}#${digest(vars).slice(0, 8)}`;
  return columns
    .filter(({ provider }) => isAllowed([provider.label, provider.id()], test.providers ?? defaults.providers))
    .filter(({ prompt }) => isAllowed([prompt.label, prompt.id], test.prompts ?? defaults.prompts))
    .map((column) => {
      const place = column.names.length ? ` [${column.names.map(withoutFolder).join(", ")}]` : "";
      // A name is shown where `details` hides questions, so it holds no variables.
      const name = (description || `test ${digest(vars).slice(0, 8)}`) + place;
      return { ...shared, column, id: id + place, name, unnamed: !description };
    });
}

/** A judge may be a loaded provider, whose fields differ from run to run. */
function withoutProvider({ provider, assert, ...rest }) {
  return { ...rest, assert: assert?.map(withoutProvider) };
}

/** Cells with one description and equal variables differ by their assertions, or else only by their order. */
function tellApart(cells) {
  const suffixes = [
    ["name", (cell) => ` #${cell.id.match(/#(\w{8})( \[.*)?$/s)[1]}`],
    ["id", (cell) => ` ${cell.fingerprint}`],
    ["id", (cell, position) => (position ? ` (${position + 1})` : "")],
    ["name", (cell, position) => (position ? ` (${position + 1})` : "")],
  ];
  for (const [field, suffix] of suffixes) {
    const groups = new Map(cells.map((cell) => [cell[field], []]));
    cells.forEach((cell) => groups.get(cell[field]).push(cell));
    for (const group of [...groups.values()].filter((each) => each.length > 1)) {
      group.forEach((cell, position) => (cell[field] += suffix(cell, position)));
    }
  }
}

// The results

function afterEach({ result }) {
  if (cellOf(result)?.late === false) record([result]);
}

/** Writes what is left: the late cells, and the rows that a time limit made up. */
function afterAll({ results }) {
  const groups = new Map();
  for (const row of results.filter(cellOf)) {
    const place = `${row.testCase.metadata.evalGate} ${row.promptIdx}`;
    groups.set(place, [...(groups.get(place) ?? []), row]);
  }
  groups.forEach(record);
}

function cellOf(row) {
  return running[row.testCase?.metadata?.evalGate]?.get(row.promptIdx);
}

/** A cell with several rows passes if they all do. */
function record(rows) {
  const cell = cellOf(rows[0]);
  running[rows[0].testCase.metadata.evalGate].delete(rows[0].promptIdx);
  if (!cell.graded) return;
  const results = rows.map(resultOf);
  const worst = results.find(({ passed }) => passed === false) ?? results.find(({ passed }) => !passed) ?? results[0];
  append(EVAL_GATE_RESULTS, { id: cell.id, question: cut(cell.values), expected: cut(cell.expected), ...worst });
}

function resultOf(row) {
  const facts = { answer: cut(asText(row.response?.output)), tokens: row.response?.tokenUsage?.total, latency_ms: row.latencyMs };
  const ungraded = (remark, reason) => ({ ...facts, passed: null, remark, reason: cut(asText(reason)) });
  const status = row.response?.metadata?.http?.status;
  const outage = judgeOutage(row.gradingResult);
  if (row.failureReason === PROVIDER_ERROR || !row.gradingResult) return ungraded("error", row.error);
  // Without `validateStatus`, the HTTP provider grades an error page as if it were the answer.
  if (status >= 500 || status === 429) return ungraded("error", `HTTP ${status}`);
  if (row.response?.cached) return ungraded("replayed", "The provider answered from a cache.");
  if (outage) return ungraded("judge error", outage.reason);
  return { ...facts, passed: row.success === true, reason: cut(asText(row.gradingResult.reason)) };
}

function judgeOutage(grade) {
  return grade?.metadata?.graderError ? grade : grade?.componentResults?.map(judgeOutage).find(Boolean);
}

function asText(value) {
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}

function cut(text) {
  return text.slice(0, LONGEST_TEXT);
}

/** The base's checkout is elsewhere, so a path counts from the project's folder. */
function digest(value) {
  const text = JSON.stringify(value).replaceAll(process.cwd(), "");
  return crypto.createHash("sha256").update(text).digest("hex").slice(0, 16);
}

function append(path, line) {
  fs.appendFileSync(path, `${JSON.stringify(line)}\n`);
}

module.exports = { goLast, beforeAll, afterEach, afterAll };

const isPromptfoo = /\/(promptfoo|pf|promptfoo\/dist\/src\/(entrypoint|main)\.js)$/.test(process.argv[1] ?? "");
if (EVAL_GATE_PLAN && isPromptfoo && process.argv.includes("eval")) addArguments(process.argv);
