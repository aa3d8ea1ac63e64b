// The page sends each value as it was typed. The server reads it, and words the answer.
const TIMEOUT_SECONDS = 30;
const byId = (id) => document.getElementById(id);

let model = null; // The version of the model that the form was made for.
let fields = []; // Each has a name, a control, a mark, and its value for print.
let decided = null; // The values, as JSON, of the result that is shown.
let running = null; // The controller of the only request whose answer is still wanted.

// Whatever comes from the model or the user is only ever set as text.
function add(parent, tag, className = "", textContent = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent }));
}

// Add text in which a long name, such as lost_or_stolen_card, may break after an underscore.
function addWords(parent, tag, className, text) {
  const element = add(parent, tag, className);
  for (const piece of text.match(/[^_]*_+|[^_]+/g) ?? []) {
    element.append(piece);
    if (piece.endsWith("_")) add(element, "wbr");
  }
  return element;
}

function say(level = "", text = "") {
  Object.assign(byId("message"), { className: level, textContent: text });
}

function dropRequest() {
  running?.abort();
  running = null;
}

// Return the server's status and JSON, or null if a newer request has taken this one's place.
// Where there is no answer of the server's own, the status is "timeout", "silent" or "proxy".
async function call(path, body) {
  dropRequest();
  const request = (running = new AbortController());
  const timer = setTimeout(() => request.abort(), 1000 * TIMEOUT_SECONDS);
  // A header holds bytes, and the server compares those of UTF-8.
  const token = String.fromCharCode(...new TextEncoder().encode(byId("token").value.trim()));
  say("waiting", "Waiting for the server…");
  let reply;
  try {
    const response = await fetch(path, {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      cache: "no-store",
      signal: request.signal,
    });
    const content = await response.json().catch(() => null);
    const isOurs = typeof (response.ok ? content?.model : content?.error) === "string";
    reply = isOurs && response.status < 500 ? { status: response.status, content } : { status: "proxy", code: response.status };
  } catch {
    reply = { status: "silent" };
  }
  clearTimeout(timer);
  if (running !== request) return null;
  running = null;
  if (request.signal.aborted) return { status: "timeout" };
  if (reply.content) byId("login").hidden = reply.status !== 401;
  return reply;
}

function sayFailure({ status, code, content }) {
  if (status === 401) {
    if (byId("token").value) say("error", "The token is wrong. Check it, and enter it again.");
    else say("warning", "This server needs a token. Ask whoever runs it.");
    byId("token").select();
    byId("token").focus();
  } else if (status === "timeout") {
    say("error", `The server has not answered in ${TIMEOUT_SECONDS} seconds. Try again.`);
  } else if (status === "silent") {
    say("error", "The server cannot be reached. Check the connection, and try again.");
  } else if (status === "proxy") {
    say("error", `Something between this page and the server, such as a proxy, answered in its place (HTTP ${code}). Try again, or tell whoever runs it.`);
  } else {
    say("error", content.error);
  }
}

function addField({ name, control: kind, choices, hint, required }, position, value) {
  const box = add(byId("fields"), "div", `field ${kind}`);
  const label = add(box, "label", "", name);
  if (required) add(box, "span", "required", "required");
  const control = add(box, { line: "input", menu: "select", box: "textarea" }[kind]);
  label.htmlFor = control.id = `field-${position}`;
  control.required = required;
  control.dir = "auto";
  if (kind === "menu") {
    control.add(new Option(required ? "" : "(not known)", ""));
    for (const choice of choices) control.add(new Option(choice.label, choice.value));
    // What was chosen for a replaced model stays, even if the new one does not know it.
    if (value && !choices.some((choice) => choice.value === value)) control.add(new Option(value, value));
  } else if (choices.length) {
    const list = add(box, "datalist");
    list.id = `choices-${position}`;
    for (const choice of choices) list.append(new Option("", choice.value));
    control.setAttribute("list", list.id);
  }
  control.value = value;
  const printed = add(box, "div", "printed");
  add(box, "div", "hint", hint).id = `hint-${position}`;
  const mark = add(box, "div", "mark");
  mark.id = `mark-${position}`;
  control.setAttribute("aria-describedby", `hint-${position} ${mark.id}`);
  const field = { name, control, mark, printed };
  control.addEventListener("input", () => setMark(field, null));
  return field;
}

function setMark({ control, mark }, said) {
  Object.assign(mark, { className: `mark ${said?.level ?? ""}`, textContent: said?.text ?? "" });
  control.setAttribute("aria-invalid", said?.level === "error");
}

const typedValues = () => fields.map((field) => field.control.value);

// Bring up to date whatever depends on the fields' values.
function refresh() {
  const isStale = decided !== null && decided !== JSON.stringify(typedValues());
  byId("stale").hidden = !isStale;
  byId("brief").textContent = isStale ? "Out of date" : (byId("result").querySelector("h2")?.textContent ?? "");
  for (const { control, printed } of fields) {
    printed.textContent = control.value ? (control.selectedOptions?.[0].text ?? control.value) : "(not known)";
  }
}

function addSection({ key, title, bars, ends, lines, note }) {
  const section = add(byId("result"), "section", ends.length ? "both-ways" : "");
  section.id = key;
  addWords(section, "h3", "", title);
  if (ends.length) {
    const legend = add(section, "div", "ends quiet");
    addWords(legend, "span", "", `← ${ends[0]}`);
    addWords(legend, "span", "", `${ends[1]} →`);
  }
  const list = add(section, bars.length ? "ul" : "table");
  for (const { text, size, figure, is_stressed } of bars) {
    const item = add(list, "li", is_stressed ? "stressed" : "");
    const caption = add(item, "div", "caption");
    addWords(caption, "span", "", text);
    add(caption, "span", "figure", figure);
    if (size === null) continue;
    add(add(item, "div", "track"), "div", size < 0 ? "bar left" : "bar").style.setProperty("--size", Math.abs(size));
  }
  for (const { name, figure, working, is_stressed } of lines) {
    const row = add(list, "tr", is_stressed ? "stressed" : "");
    const heading = addWords(row, "th", "", name);
    if (working) addWords(heading, "small", "", working);
    add(row, "td", "figure", figure);
  }
  if (note) addWords(section, "p", "quiet", note);
}

function showResult(result, values) {
  const panel = byId("result");
  panel.replaceChildren();
  decided = result && JSON.stringify(values);
  if (result) {
    if (result.caveat) add(panel, "p", "warning", result.caveat);
    addWords(panel, "h2", "", result.decision);
    addWords(panel, "p", "why", result.why);
    result.sections.forEach(addSection);
  }
  byId("answer").scrollTop = 0;
  refresh();
}

// Make the form of the model that is served now, and keep what has been typed.
async function openForm() {
  const reply = await call("form");
  if (!reply) return;
  byId("retry").hidden = reply.status === 200 || reply.status === 401;
  if (reply.status !== 200) return sayFailure(reply);
  const form = reply.content;
  const isReplaced = model !== null && model !== form.model;
  const kept = new Map(fields.map((field) => [field.name, field.control.value]));
  model = form.model;
  document.querySelector("h1").textContent = document.title = form.title;
  byId("fields").replaceChildren();
  fields = form.fields.map((field, position) => addField(field, position, kept.get(field.name) ?? ""));
  document.querySelector("main").hidden = false;
  showResult(null);
  if (isReplaced) say("warning", "The model has been replaced. Check the fields, and press Decide again.");
  else say("warning", form.warning ?? "");
}

async function decide() {
  const values = typedValues();
  const reply = await call("case", { model, values });
  if (!reply) return;
  if (reply.status !== 200) {
    showResult(null);
    return reply.status === 409 ? openForm() : sayFailure(reply);
  }
  const { marks, result, warning } = reply.content;
  say("warning", warning ?? "");
  fields.forEach((field, k) => setMark(field, field.control.value === values[k] ? marks[k] : null));
  showResult(result, values);
  const [faulty, doubtful] = ["error", "warning"].map((level) => fields.filter((_, k) => marks[k]?.level === level));
  const names = (some) => some.map((field) => field.name).join(", ");
  // The marked fields may be out of sight, so the result names them.
  if (faulty.length) add(byId("result"), "p", "error", `No decision yet. Correct ${names(faulty)}.`);
  else if (doubtful.length) byId("result").prepend(add(byId("result"), "p", "warning", `See the warning at ${names(doubtful)}.`));
  // Whoever has gone on typing is left where they are.
  if (JSON.stringify(values) !== JSON.stringify(typedValues())) return;
  if (faulty.length) faulty[0].control.focus();
  else if (getComputedStyle(byId("answer")).position === "static") byId("answer").scrollIntoView();
}

function clearCase() {
  dropRequest();
  say();
  for (const field of fields) {
    field.control.value = "";
    setMark(field, null);
  }
  showResult(null);
  fields[0]?.control.focus();
}

for (const [id, action] of [["login", openForm], ["case", decide]]) {
  byId(id).addEventListener("submit", (event) => { event.preventDefault(); action(); });
}
byId("case").addEventListener("input", refresh);
byId("clear").addEventListener("click", clearCase);
byId("retry").addEventListener("click", openForm);
openForm();
