// The page's filters, and the unpacking of a scenario's trace once it comes into view.

const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const scenarios = all(".scenario");
const pointers = new Map(all(".pointer").map((pointer) => [byId(pointer.hash.slice(1)), pointer]));
const searchableTexts = new Map();

/** A scenario is also found by its feature and rule. */
function searchable(scenario) {
  if (!searchableTexts.has(scenario)) {
    const row = pointers.get(scenario) ?? scenario;
    const headings = [".feature", ".rule"].map((outer) => row.closest(outer)?.firstElementChild);
    const parts = [...headings, ...all("summary, .text", scenario)];
    searchableTexts.set(scenario, parts.map((part) => part?.textContent).join(" ").toLowerCase());
  }
  return searchableTexts.get(scenario);
}

function applyFilters() {
  const [query, tag] = [byId("search").value, byId("tag").value];
  const matches = matcher(query);
  const statuses = all("#filters :checked[type=checkbox]").map((box) => box.value);
  for (const scenario of scenarios) {
    scenario.hidden = !(
      statuses.some((status) => scenario.classList.contains(status)) &&
      (!tag || all("summary .tag", scenario).some((own) => own.textContent === tag)) &&
      (!query || matches(searchable(scenario)))
    );
  }
  for (const [scenario, pointer] of pointers) pointer.hidden = scenario.hidden;
  for (const section of all(".rule, .feature, #failures, #features")) {
    section.hidden = !section.querySelector(":is(.scenario, .pointer):not([hidden])");
  }
  const shown = scenarios.filter((scenario) => !scenario.hidden).length;
  byId("shown").textContent = shown < scenarios.length ? `${shown} of ${counted(scenarios.length, "scenario")}` : "";
}

async function showTrace(place) {
  const packed = Uint8Array.from(atob(place.dataset.trace), (letter) => letter.charCodeAt(0));
  const { writes, states } = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  const steps = all(".steps .words", place.parentElement).map((step) => step.textContent);
  place.replaceChildren(states.length > 0 ? grid(states) : "", timeline(writes, steps));
}

const nearing = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    nearing.unobserve(target);
    showTrace(target);
  }
}, { rootMargin: "100%" });

function watchTrace(scenario) {
  const place = scenario.querySelector("[data-trace]:empty");
  if (scenario.open && place) nearing.observe(place);
}

function openLinked() {
  const linked = scenarios.find((scenario) => `#${scenario.id}` === location.hash);
  if (!linked) return;
  linked.open = true;
  linked.firstElementChild.focus();
  linked.scrollIntoView();
}

for (const scenario of scenarios) {
  scenario.ontoggle = () => watchTrace(scenario);
  watchTrace(scenario);
}
byId("filters").hidden = false;
byId("filters").oninput = applyFilters;
byId("theme").onchange = (event) => (document.documentElement.style.colorScheme = event.target.value);
addEventListener("hashchange", openLinked);
addEventListener("pageshow", applyFilters);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  byId("search").focus();
});
openLinked();
