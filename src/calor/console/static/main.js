// The entry point: the session, the top bar, and routing.

import { deletedHere, send, session } from "./api.js";
import { fill, h, link } from "./dom.js";
import { loginPage } from "./pages/login.js";
import { stackPage } from "./pages/stack.js";
import { stacksPage } from "./pages/stacks.js";
import { changePage, newPage, readyPlanPage } from "./plan/pages.js";
import { empty, notice } from "./widgets.js";

const main = h("main", { tabindex: -1 });
const trouble = h(".trouble");
let visit = new AbortController();

function pageFor([first, name, part, detail], signal) {
  if (!first) return stacksPage(signal);
  if (first === "new") return newPage(signal);
  if (first !== "stacks" || !name) return null;
  if (part === "change") return changePage(name, signal);
  return readyPlanPage(name, part, detail, signal) ?? stackPage(name, part, detail, signal);
}

function steps() {
  try {
    return location.hash.slice(2).split("/").map(decodeURIComponent);
  } catch {
    return ["unreadable"];
  }
}

function route() {
  if (!session.project) return;
  visit.abort();
  visit = new AbortController();
  const wasOnTab = document.activeElement?.closest(".tabs");
  const page = pageFor(steps(), visit.signal) ?? empty("There is no such page", h("a", { href: link() }, "See the stacks"));
  main.replaceChildren(page);
  trouble.replaceChildren();
  document.title = [main.querySelector("h1")?.textContent, "calor"].filter(Boolean).join(" · ");
  ((wasOnTab && main.querySelector(".tabs [aria-current]")) || main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

function turnTheme() {
  const isDark = (localStorage.calorTheme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  document.documentElement.dataset.theme = localStorage.calorTheme = isDark ? "light" : "dark";
}

async function changeSession(method, body, then) {
  try {
    then(await send(method, "session", { body }));
  } catch (error) {
    if (error.status === 401) askForLogin(error.message);
    else fill(trouble, notice("failed", error.message));
  }
}

function projectMenu() {
  // Buttons, not a <select>, whose arrow keys would switch to every project on the way.
  const switchTo = (id) =>
    changeSession("PUT", { project_id: id }, (entered) => {
      history.replaceState(null, "", link());
      enter(entered);
    });
  const others = session.projects.filter((each) => each.id !== session.project.id);
  const name = [h("span.muted", "Project "), h("strong", session.project.name)];
  if (!others.length) return h("span", name);
  const choices = others.map((each) => h("button.quiet", { onclick: () => switchTo(each.id) }, each.name));
  return h("details.menu", h("summary", name), h(".card", choices));
}

function enter(found) {
  Object.assign(session, found);
  deletedHere.clear();
  const logOut = () =>
    changeSession("DELETE", undefined, ({ revoked }) => {
      history.replaceState(null, "", link());
      askForLogin(revoked ? "" : "You are logged out here, but Keystone did not revoke your token.");
    });
  const bar = h(
    "header.bar",
    h("button.skip", { onclick: () => main.focus() }, "Skip to the page"),
    h("a.brand", { href: link() }, h("img", { src: "static/icon.svg", alt: "" }), "calor"),
    projectMenu(),
    h("span.spacer"),
    h("span.muted", session.user, !session.may_change && " (read only)"),
    h("button.quiet", { onclick: turnTheme, "aria-label": "Switch between light and dark" }, h("span.half-moon")),
    h("button.quiet", { onclick: logOut }, "Log out"),
  );
  document.body.replaceChildren(bar, trouble, main);
  route();
}

function askForLogin(message) {
  visit.abort();
  session.project = null;
  document.title = "Log in · calor";
  main.replaceChildren();
  document.body.replaceChildren(loginPage(message, enter));
  document.querySelector("input").focus();
}

addEventListener("hashchange", route);
addEventListener("session-ended", () => session.project && askForLogin("Your session has ended. Log in again."));
addEventListener("keydown", (event) => {
  const search = main.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  search.focus();
});

if (localStorage.calorTheme) document.documentElement.dataset.theme = localStorage.calorTheme;
send("GET", "session").then(enter, (error) => askForLogin(error.status === 401 ? "" : error.message));
