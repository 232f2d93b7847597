// @ts-check
// Resolves Node packages with npm, and unpacks each that the store lacks into a folder of its own, with npm's own
// libraries. The result goes to resolved.json, and each line of output is shown as progress.
"use strict";

const { spawnSync } = require("node:child_process");
const { createHash, randomBytes } = require("node:crypto");
const fs = require("node:fs");
const { createRequire } = require("node:module");

/**
 * One package in npm's lock file.
 * @typedef {object} Locked
 * @property {string} [name]
 * @property {string} version
 * @property {string} [resolved]
 * @property {string} [integrity]
 * @property {boolean} [optional]
 * @property {boolean} [inBundle]
 * @property {Record<string, string>} [bin]
 */

const AT_ONCE = 12;
const NPM_OPTIONS = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"];

/** @type {{ program: string, packages: Record<string, string>, stored: string[] }} */
const request = JSON.parse(fs.readFileSync(process.argv[2], "utf8"));
const requireFromNpm = createRequire(request.program);

/** npm's settings for the index. A password with no user name is a token. */
function indexSettings() {
  const index = new URL(process.env.INDEX_URL ?? "");
  const user = decodeURIComponent(index.username);
  const password = decodeURIComponent(index.password);
  index.username = "";
  index.password = "";
  /** @type {Record<string, string>} */
  const settings = { registry: index.href };
  if (user) settings[`//${index.host}/:_auth`] = Buffer.from(`${user}:${password}`).toString("base64");
  else if (password) settings[`//${index.host}/:_authToken`] = password;
  return settings;
}

/**
 * @param {Record<string, string>} settings
 * @returns {[string, Locked][]} each package to install on this machine, with its folder
 */
function resolve(settings) {
  fs.writeFileSync("package.json", JSON.stringify({ private: true, dependencies: request.packages }));
  const lines = Object.entries(settings).map(([name, value]) => `${name}=${JSON.stringify(value)}\n`);
  fs.writeFileSync(".npmrc", lines.join(""), { mode: 0o600 });
  const retries = ["--fetch-retries=1", "--fetch-retry-mintimeout=1000"];
  // npm would run the scripts of a package that comes from Git.
  const install = ["install", "--package-lock-only", "--lockfile-version=3", "--git=false", ...NPM_OPTIONS, ...retries];
  const { status } = spawnSync(process.execPath, [request.program, ...install], { stdio: ["ignore", 2, 2] });
  fs.unlinkSync(".npmrc");
  if (status !== 0) process.exit(1);
  /** @type {{ packages: Record<string, Locked> }} */
  const lock = JSON.parse(fs.readFileSync("package-lock.json", "utf8"));
  return Object.entries(lock.packages).filter(([place, locked]) => place && !locked.inBundle && fitsMachine(locked));
}

/** @param {Locked} locked */
function fitsMachine(locked) {
  try {
    requireFromNpm("npm-install-checks").checkPlatform(locked);
    return true;
  } catch (error) {
    if (/** @type {{ code?: string }} */ (error).code === "EBADPLATFORM") return false;
    throw error;
  }
}

/**
 * A package is stored by its URL and its hash, and not by the name that it claims.
 * @param {Locked} locked
 */
function keyOf({ resolved, integrity }) {
  return createHash("sha256").update(`${resolved} ${integrity}`).digest("hex").slice(0, 40);
}

async function main() {
  const settings = indexSettings();
  const packages = resolve(settings).map(([place, locked]) => {
    const name = locked.name ?? place.slice(place.lastIndexOf("node_modules/") + "node_modules/".length);
    if (!locked.resolved?.startsWith("https:")) throw new Error(`${name} is not from the index`);
    return { key: keyOf(locked), name, place, locked };
  });
  const stored = new Set(request.stored);
  const missing = new Map(packages.filter(({ key }) => !stored.has(key)).map((one) => [one.key, one]));
  /** @type {Map<string, string>} */
  const folders = new Map();
  const queue = missing.values();
  const download = async () => {
    for (const { key, name, locked } of queue) {
      const folder = randomBytes(12).toString("hex");
      const options = { ...settings, integrity: locked.integrity, cache: "cache", fetchRetries: 1 };
      // As in npm, a mirror that lists the registry's own URLs serves them itself.
      const url = locked.resolved?.replace("https://registry.npmjs.org/", settings.registry.replace(/\/?$/, "/"));
      try {
        await requireFromNpm("pacote").extract(url, folder, { ...options, fetchRetryMintimeout: 1000 });
      } catch (error) {
        // As in npm, an optional package that the index lacks is left out.
        if (locked.optional && /** @type {{ code?: string }} */ (error).code === "E404") continue;
        throw error;
      }
      // npm makes a package's programs executable, whatever the archive says.
      for (const file of Object.values(locked.bin ?? {}).filter((path) => !path.includes(".."))) {
        if (fs.existsSync(`${folder}/${file}`)) fs.chmodSync(`${folder}/${file}`, 0o755);
      }
      folders.set(key, folder);
      console.log(`Installed ${name}@${locked.version} (${folders.size} of ${missing.size})`);
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, download));
  const present = packages.filter(({ key }) => stored.has(key) || folders.has(key));
  const resolved = present.map(({ locked, ...rest }) => {
    return { ...rest, version: locked.version ?? "", bin: locked.bin, fetched: folders.get(rest.key) };
  });
  fs.writeFileSync("resolved.json", JSON.stringify(resolved));
}

main().catch((error) => {
  console.error(error.message);
  process.exit(1);
});
