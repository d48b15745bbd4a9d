// Every page works without this file. It keeps pages current and saves a few clicks.
"use strict";

let newest = 0;

// Replace the page's #live part with that of a fresh rendering of `url`.
async function refresh(url) {
  const asked = ++newest;
  const reply = await fetch(url);
  if (reply.redirected) return location.reload(); // the session has ended
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  const [shown, fresh] = [document, page].map((each) => each.getElementById("live"));
  if (!fresh || asked !== newest) return;
  const tab = shown.querySelector(".tabs > :checked");
  if (tab) page.getElementById(tab.id)?.setAttribute("checked", "");
  if (!shown.isEqualNode(fresh)) shown.replaceWith(fresh);
}

let isPressed = false;
addEventListener("pointerdown", () => (isPressed = true));
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (isPressed = false));

async function keepCurrent() {
  let every;
  while ((every = document.getElementById("live")?.dataset.every)) {
    await new Promise((resume) => setTimeout(resume, every));
    const isBusy = document.hidden || isPressed || !getSelection().isCollapsed;
    // A server that is restarting is asked again next time.
    if (!isBusy) await refresh(location.href).catch(() => {});
  }
}
keepCurrent();

document.querySelector(".search input")?.addEventListener("input", (event) => {
  const url = `?${new URLSearchParams({ search: event.target.value })}`;
  history.replaceState(null, "", url);
  refresh(url);
});

addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
  else event.submitter?.classList.add("busy");
});
addEventListener("pageshow", () => document.querySelector(".busy")?.classList.remove("busy"));

const program = document.querySelector(".program");
program?.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    program.form.querySelector("button").click();
  }
});
addEventListener("click", (event) => {
  const line = event.target.dataset.line;
  if (!line) return;
  const lines = program.value.split("\n").slice(0, line);
  const end = lines.join("\n").length;
  program.setSelectionRange(end - lines.at(-1).length, end);
  program.focus();
});
