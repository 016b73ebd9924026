import { signIn } from "../api.js";
import { h } from "../dom.js";

export function signInForm(done) {
  const key = h("input", { type: "password", autocomplete: "current-password", required: true, autofocus: true });
  const problem = h("p.bad", { role: "alert" });
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(key.value.trim()).then(done, (error) => {
      problem.textContent = error.reason === "unauthorized" ? "That is not the admin key." : error.message;
    });
  };
  return h("form.card.signin", { onsubmit },
    h(".brand", h("img", { src: "assets/icon.svg", alt: "" }), "skillbus"),
    h("label", "Admin key", key), problem, h("button.primary", "Sign in"),
    h("p.note", "Or run ", h("code", "skillbus console"), " for a link that signs you in. The key is ", h("code", "SKILLBUS_ADMIN_KEY"),
      ", or ", h("code", "admin.key"), " in the server's data folder. This browser does not keep it."));
}
