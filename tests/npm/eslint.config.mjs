import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/", "**/fixtures/"] },
  js.configs.recommended,
  { files: ["report/assets/**"], languageOptions: { globals: globals.browser } },
  { files: ["tests/**", "adapters/**"], languageOptions: { globals: globals.node } },
];
