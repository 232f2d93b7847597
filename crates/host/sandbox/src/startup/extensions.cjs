// @ts-check
// TypeScript that is written for Bun or a bundler leaves the extension off its own imports, or writes `.js`.
"use strict";

/** @typedef {{ parentURL?: string }} Context */
/** @typedef {(specifier: string, context: Context) => object} Resolve */

/**
 * @param {string} specifier
 * @param {Context} context
 * @param {Resolve} next
 */
function resolve(specifier, context, next) {
  try {
    return next(specifier, context);
  } catch (error) {
    if (/^\.\.?(\/|$)/.test(specifier) && /\.[cm]?ts$/.test(context.parentURL ?? "")) {
      const endings = [".ts", ".js", "/index.ts", "/index.js"];
      for (const guess of [specifier.replace(/\.([cm]?)js$/, ".$1ts"), ...endings.map((ending) => specifier + ending)]) {
        try {
          return next(guess, context);
        } catch {}
      }
    }
    throw error;
  }
}

// Node has this from 22.15.
/** @type {{ registerHooks?: (hooks: { resolve: typeof resolve }) => void }} */
const loader = /** @type {object} */ (require("node:module"));
loader.registerHooks?.({ resolve });
