import { lookAtServer } from "./actions.js";
import "./keys.js"; // and with them every part of the page
import { state } from "./state.js";

const WHILE_READING_MS = 500;
const OTHERWISE_MS = 4000;

for (;;) {
  await lookAtServer();
  const pause = state.overview?.reading ? WHILE_READING_MS : OTHERWISE_MS;
  await new Promise((wake) => setTimeout(wake, pause));
}
