import { globSync, readFileSync } from "node:fs";

import js from "@eslint/js";
import globals from "globals";

const FOLDER = "desim/report/page/js";

// These scripts are older than the linter. Every other one is checked.
const UNCHECKED = `
  address app bars chart choices curves data dom energy gantt gestures map map_key
  map_view plan player sites sky timeline words
`.match(/\w+/g);

// The page joins its scripts into one scope, so each may use what another declares.
const shared = globSync(`${FOLDER}/*.js`)
  .flatMap((path) => [
    ...readFileSync(path, "utf8").matchAll(/^(?:async )?(?:const|let|class|function) ([\w$]+)/gm),
  ])
  .map(([, name]) => [name, "readonly"]);

export default [
  { ignores: [".venv", "outputs", "build", ...UNCHECKED.map((name) => `${FOLDER}/${name}.js`)] },
  js.configs.recommended,
  {
    files: [`${FOLDER}/*.js`],
    languageOptions: {
      sourceType: "script",
      globals: { ...globals.browser, ...Object.fromEntries(shared) },
    },
    rules: {
      "no-redeclare": ["error", { builtinGlobals: false }],
      "no-unused-vars": ["error", { vars: "local" }],
    },
  },
];
