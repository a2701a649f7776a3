import { send } from "../api.js";
import { fill, h } from "../dom.js";
import { field, notice } from "../widgets.js";

export function loginPage(message, onEntered) {
  const said = h("div", message && notice("warned", message));
  const input = (name, more) => h("input", { name, required: true, autocapitalize: "off", spellcheck: "false", ...more });
  const password = input("password", { type: "password", autocomplete: "current-password" });
  const button = h("button.primary", "Log in");

  async function logIn(event) {
    event.preventDefault();
    const body = Object.fromEntries(new FormData(event.target));
    button.disabled = true;
    try {
      onEntered(await send("POST", "session", { body }));
    } catch (error) {
      fill(said, notice("failed", error.message));
      button.disabled = false;
      password.focus();
      password.select();
    }
  }

  const form = h(
    "form.card",
    { method: "post", onsubmit: logIn },
    h("h1.brand", h("img", { src: "static/icon.svg", alt: "" }), "calor"),
    h("p.muted", "Log in with your OpenStack account."),
    said,
    field("User name", input("user", { autocomplete: "username" })),
    field("Password", password),
    h(".pair", field("Domain", input("domain", { value: "Default" })), field("Project", input("project", { required: false, placeholder: "Optional" }))),
    button,
  );
  return h("main.login", form);
}
