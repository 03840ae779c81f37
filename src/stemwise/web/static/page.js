// What Shiny lacks: file transfers that explain a failure, and forms that are sent whole.
"use strict";

const send = (name, value) => Shiny.setInputValue(name, value, { priority: "event" });

async function transfer(control, slot, settings) {
  const box = control.closest(".transfer");
  const problem = box.querySelector(":scope > .problem");
  problem.textContent = "";
  control.disabled = true;
  try {
    if (settings.body?.size > Number(control.dataset.limit)) throw new Error(control.dataset.over);
    const response = await fetch(`files/${Shiny.shinyapp.config.sessionId}/${slot}`, settings);
    if (!response.ok) throw new Error(await response.text());
    return response;
  } catch (error) {
    problem.textContent = error.message;
  } finally {
    control.disabled = false;
  }
}

async function upload(picker) {
  const [file] = picker.files;
  const slot = picker.dataset.upload;
  if (file && (await transfer(picker, `${slot}?name=${encodeURIComponent(file.name)}`, { method: "POST", body: file }))) {
    send(slot, true);
  }
  picker.value = ""; // so that the same file can be chosen again once it is mended
}

async function download(button) {
  const response = await transfer(button, button.dataset.download, {});
  if (!response) return;
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: button.dataset.save }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

function sendForm(form, more = {}) {
  const data = new FormData(form);
  send(form.dataset.input, { ...Object.fromEntries([...data.keys()].map((name) => [name, data.getAll(name)])), ...more });
}

// One drawing is asked for at a time, so that a drag never builds a queue.
const sliders = { isDrawing: false, hasMoved: false };

function askForDrawing() {
  const form = document.querySelector(".tab-pane.active form.sliders");
  sliders.hasMoved = sliders.isDrawing;
  if (!form || sliders.isDrawing) return;
  sliders.isDrawing = true;
  sendForm(form, { width: [String(document.querySelector(".tab-pane.active .results").clientWidth)] });
}

document.addEventListener("input", ({ target }) => {
  if (target.type === "range") target.closest("label").querySelector("output").value = target.value;
  if (target.closest("form.sliders")) askForDrawing();
});

document.addEventListener("change", ({ target }) => {
  if (target.dataset.upload) upload(target);
  else if (target.matches("form[data-input]:not(.sliders) *")) sendForm(target.form);
});

document.addEventListener("click", (event) => {
  const { target } = event;
  if (target.dataset.download) download(target);
  else if ("copy" in target.dataset) navigator.clipboard.writeText(target.previousElementSibling.textContent);
  else if (target.matches("form[data-input] button")) sendForm(target.form, { [target.name]: [target.value] });
  else if (target.dataset.tab) {
    event.preventDefault();
    document.querySelector(`.nav-link[data-value="${target.dataset.tab}"]`).click();
    scrollTo(0, 0);
  }
});

document.addEventListener("submit", (event) => event.preventDefault());

// A file dropped beside a drop zone would replace the page, and end the session.
for (const kind of ["dragover", "drop"]) {
  document.addEventListener(kind, (event) => event.target.dataset.upload || event.preventDefault());
}

// An error may name a control that is folded away.
function unfoldNamed(sentences, controls) {
  for (const label of controls?.querySelectorAll("details :is(summary, label)") ?? []) {
    if (sentences.includes(`“${label.textContent.trim()}”`)) label.closest("details").open = true;
  }
}

addEventListener("resize", askForDrawing);
$(document)
  .on("shown.bs.tab", askForDrawing)
  .on("shiny:value", ({ name, value, target }) => {
    if (value?.html?.includes('class="problem"')) unfoldNamed(value.html, target.closest("aside"));
    if (name === "one_stem-controls") setTimeout(askForDrawing);
  })
  .on("shiny:idle", () => {
    sliders.isDrawing = false;
    if (sliders.hasMoved) askForDrawing();
  })
  .on("shiny:disconnected", () => {
    document.getElementById("lost").hidden = false;
  });
