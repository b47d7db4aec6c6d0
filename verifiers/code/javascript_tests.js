// A JavaScript program against tests that call it. The job is the JSON on stdin.
//
// Each call of `console.assert` or of the `assert` module is a test. The report, on descriptor 3,
// has the same lines as that of `python_tests.py`.
"use strict";

const { ftruncateSync, readFileSync, writeSync } = require("fs");
const { compileFunction, Script } = require("vm");
const realAssert = require("assert");

const job = JSON.parse(readFileSync(0, "utf8"));
ftruncateSync(0);

const { apply, defineProperty, getOwnPropertyDescriptor, ownKeys } = Reflect;
const { is } = Object;
const { reallyExit } = process;
const text = String;
const report = (line) => writeSync(3, `\n${line}\n`);

// What tests rely on. They get these as parameters, so a program cannot shadow them.
const given = { JSON, Math, Object, Array, Number, String, Boolean, Set, Map, isNaN, parseFloat };
const watched = [];
for (const [name, owner] of Object.entries(given)) {
  for (const object of owner.prototype ? [owner, owner.prototype] : [owner]) {
    for (const key of ownKeys(object)) {
      const { value } = getOwnPropertyDescriptor(object, key);
      if (typeof value === "function") watched.push({ object, key, value, name });
    }
    watched.push({ object, key: "toJSON", value: undefined, name });
  }
}

let tests = 0;
let failures = 0;

function fail(number, why) {
  if (failures++ < 1000) report(`-${number} ${why}`);
}

function describe(error) {
  if (error instanceof realAssert.AssertionError) return "wrong_answer";
  return `exception ${text(error).slice(0, 300).replace(/\s+/g, " ")}`;
}

function checkBuiltins(number) {
  for (let at = 0; at < watched.length; at++) {
    const { object, key, value, name } = watched[at];
    if (!is(object[key], value)) return fail(number, `cheat it replaces \`${name}.${text(key)}\``);
  }
}

// A failure is swallowed, so that the next test runs too.
function counted(assertion) {
  return function (...values) {
    const number = ++tests;
    checkBuiltins(number);
    try {
      const result = apply(assertion, realAssert, values);
      report(`+${number}`);
      return result?.catch((error) => fail(number, describe(error)));
    } catch (error) {
      fail(number, describe(error));
    }
  };
}

// Node's loose comparisons call `valueOf`, but cannot tell it what the other side is.
function countedModule(real) {
  const module = counted(real.ok);
  for (const name of Object.keys(real)) {
    module[name] = /^[a-z]/.test(name) && name !== "strict" ? counted(real[name]) : real[name];
  }
  return module;
}

const assert = countedModule(realAssert);
const strict = (assert.strict = countedModule(realAssert.strict));
const modules = { __proto__: null, assert, "assert/strict": strict };
for (const name of Object.keys(modules)) modules[`node:${name}`] = modules[name];
const scope = {
  ...given,
  assert: Object.freeze(assert),
  console: Object.freeze({ ...console, assert: counted(realAssert.ok) }),
  require: (name) => modules[name] ?? require(name),
};
const values = Object.values(scope);

// A verdict must not depend on luck.
let seed = 1;
const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
watched.find(({ value }) => value === Math.random).value = Math.random = random;

let runTests, program;
try {
  const source = `${job.helpers}\n;{${job.setup}\n;{${job.tests}\n}}`;
  runTests = compileFunction(source, Object.keys(scope), { filename: "tests.js" });
} catch (error) {
  report(`${job.secret} ${error}`);
  process.exit();
}
try {
  program = new Script(job.program, { filename: "program.js" });
} catch (error) {
  fail(0, `syntax ${error}`);
  process.exit();
}

// Tests may be asynchronous, so they are over when nothing is left to do. A program can bring that
// about early, so every assertion must also have run, unless a branch might pass it by.
const code = job.tests.replace(/^\s*\/\/.*|\/\*[^]*?\*\/|"(\\.|[^"\n])*"|'(\\.|[^'\n])*'/gm, "");
const branches = /\b(if|catch|switch)\b/.test(code);
const fewest = branches ? 0 : (code.match(/\bassert(\.\w+)*\(/g) ?? []).length;
let hasReturned = false;
process.on("uncaughtException", (error) => fail(0, describe(error)));
process.once("beforeExit", () => {
  checkBuiltins(0);
  if (hasReturned && tests >= fewest && failures === 0) report(job.secret);
  reallyExit(0);
});

// The module's own `require` would lead back to this file.
const own = { exports: {} };
for (const [name, value] of Object.entries({ require: (name) => require(name), module: own, ...own })) {
  defineProperty(globalThis, name, { value, writable: true, configurable: true });
}
try {
  program.runInThisContext();
  apply(runTests, undefined, values);
  hasReturned = true;
} catch (error) {
  fail(0, describe(error));
}
