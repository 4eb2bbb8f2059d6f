// Light or dark: as the system has it, until the button is pressed.

import { byId } from "./dom.js";
import { announce } from "./state.js";

const system = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement.style;

root.colorScheme = localStorage.getItem("theme") ?? "";

byId("theme").onclick = () => {
  const usual = system.matches ? "dark" : "light";
  const next = (root.colorScheme || usual) === "dark" ? "light" : "dark";
  localStorage.setItem("theme", (root.colorScheme = next === usual ? "" : next));
  announce("theme");
};

system.onchange = () => announce("theme");
