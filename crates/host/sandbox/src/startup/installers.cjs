// @ts-check
// Stands in for npm, npx and bunx, whose name is the first argument. The workspace's packages are the only ones.
"use strict";

const { spawn } = require("node:child_process");
const fs = require("node:fs");
const { createRequire } = require("node:module");
const { constants } = require("node:os");
const path = require("node:path");

/**
 * @typedef {object} Manifest
 * @property {string} [version]
 * @property {string | Record<string, string>} [bin]
 * @property {Record<string, string>} [dependencies]
 * @property {Record<string, string>} [devDependencies]
 */

const [tool, ...given] = process.argv.slice(2);
const PACKAGES = path.join(__dirname, "node_modules");
const INSTALL = ["install", "i", "add", "ci", "clean-install"];
const TAKE_A_VALUE = ["-p", "--package", "--prefix", "--registry", "--omit", "--include", "--loglevel", "--cache"];

/**
 * @param {string[]} words
 * @param {boolean} untilOperand whether the first operand ends the options
 */
function splitOptions(words, untilOperand) {
  /** @type {[string, string][]} */
  const options = [];
  /** @type {string[]} */
  const operands = [];
  const rest = [...words];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const [name, ...value] = word.split("=");
    if (word === "--") operands.push(...rest.splice(0));
    else if (/^-[a-z]{2,}$/i.test(word)) rest.unshift(...Array.from(word.slice(1), (letter) => `-${letter}`));
    else if (!word.startsWith("-")) operands.push(word, ...(untilOperand ? rest.splice(0) : []));
    else options.push([name, value.length || !TAKE_A_VALUE.includes(name) ? value.join("=") : (rest.shift() ?? "")]);
  }
  const values = (/** @type {string[]} */ ...names) => options.filter(([name]) => names.includes(name)).map(([, v]) => v);
  return { operands, values };
}

/** @param {string} spec a name, or `name@range` */
function splitSpec(spec) {
  const at = spec.indexOf("@", 1);
  return at < 0 ? [spec, ""] : [spec.slice(0, at), spec.slice(at + 1)];
}

/**
 * Each `node_modules` in which Node would look from `folder`.
 * @param {string} folder
 * @returns {string[]}
 */
function moduleFolders(folder = process.cwd()) {
  const above = path.dirname(folder);
  return [path.join(folder, "node_modules"), ...(above === folder ? [PACKAGES] : moduleFolders(above))];
}

/**
 * @param {string} name
 * @returns {Manifest | undefined}
 */
function installed(name) {
  const files = moduleFolders().map((folder) => path.join(folder, name, "package.json"));
  const file = files.find((candidate) => fs.existsSync(candidate));
  return file && JSON.parse(fs.readFileSync(file, "utf8"));
}

/** @param {string} name */
function realTool(name) {
  const folders = (process.env.PATH ?? "").split(":").filter((folder) => folder !== path.join(__dirname, "bin"));
  return folders.map((folder) => path.join(folder, name)).find((file) => fs.existsSync(file));
}

/** @param {string} spec */
function isMet(spec) {
  const [name, range] = splitSpec(spec);
  const version = /^[@\w]/.test(name) ? installed(name)?.version : undefined;
  if (!version || ["", "*", "latest", version].includes(range)) return Boolean(version);
  const npm = realTool("npm");
  return Boolean(npm && createRequire(fs.realpathSync(npm))("semver").satisfies(version, range));
}

/**
 * Runs a program, and ends as it does. Node cannot replace its own process.
 * @param {string} program
 * @param {string[]} words
 */
function become(program, words) {
  const child = spawn(program, words, { stdio: "inherit" });
  for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) process.on(signal, () => child.kill(signal));
  child.on("error", (error) => fail(error.message));
  child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
}

/** @param {string} cause */
function fail(cause) {
  console.error(`skillhost: ${cause}`);
  process.exit(1);
}

/**
 * Starts the real tool if npm's registry is granted. Otherwise fails.
 * @param {string[]} missing
 */
function refuse(missing) {
  const real = realTool(tool);
  if (real && (process.env.SKILLHOST_HOSTS ?? "").split(" ").includes("registry.npmjs.org")) become(real, given);
  else fail(`not in this workspace, for node: ${JSON.stringify(missing)}`);
}

function install() {
  const { operands, values } = splitOptions(given, false);
  const specs = operands.slice(1);
  const start = process.cwd();
  process.chdir(values("--prefix")[0] ?? ".");
  if (specs.length === 0) {
    const files = moduleFolders().map((folder) => path.join(folder, "../package.json"));
    /** @type {Manifest} */
    const manifest = JSON.parse(fs.readFileSync(files.find((file) => fs.existsSync(file)) ?? "package.json", "utf8"));
    const omitsDev = values("--omit").includes("dev") || values("--production").length > 0;
    const declared = { ...(omitsDev ? {} : manifest.devDependencies), ...manifest.dependencies };
    specs.push(...Object.entries(declared).map(([name, range]) => `${name}@${range}`));
  }
  const missing = specs.filter((spec) => !isMet(spec));
  process.chdir(start);
  if (missing.length > 0) refuse(missing);
  else console.log("up to date");
}

/** @param {string[]} words */
function execute(words) {
  const { operands, values } = splitOptions(words, true);
  const [spec, ...rest] = operands;
  if (!spec) return passOn();
  const [name, range] = splitSpec(spec);
  const programs = moduleFolders().map((folder) => path.join(folder, ".bin"));
  process.env.PATH = [...programs.slice(0, -1), process.env.PATH].join(":");
  const named = values("-p", "--package");
  const isProgram = !range && programs.some((folder) => fs.existsSync(path.join(folder, name)));
  const missing = (named.length > 0 || isProgram ? named : [spec]).filter((wanted) => !isMet(wanted));
  if (missing.length > 0) return refuse(missing);
  // A package's program is its only one, or else the one of its own name.
  const bin = named.length > 0 || isProgram ? undefined : installed(name)?.bin;
  const own = typeof bin === "object" ? Object.keys(bin) : [];
  become(own.length === 1 ? own[0] : path.basename(name), rest[0] === "--" ? rest.slice(1) : rest);
}

function passOn() {
  const real = realTool(tool);
  if (real) become(real, given);
  else fail(`${tool} is not installed`);
}

function main() {
  const { operands, values } = splitOptions(given, tool !== "npm");
  const [command] = operands;
  if (tool !== "npm") execute(given);
  else if (INSTALL.includes(command)) install();
  else if (command === "exec" || command === "x") execute(given.slice(given.indexOf(command) + 1));
  else if (command === "root" && values("-g", "--global").length > 0) console.log(PACKAGES);
  else passOn();
}

try {
  main();
} catch (error) {
  fail(/** @type {Error} */ (error).message);
}
