// Each bundle's last state on each cluster. Clusters that are alike share a row.

const MOST_NAMED = 200;

function grid(states) {
  const bundles = [...new Set(states.map((state) => state.bundle))].sort(byName);
  const clusters = [...Map.groupBy(states, (state) => state.cluster)].sort(([a], [b]) => byName(a, b));
  const troubles = ([[, own]]) => own.filter((state) => state.state !== "Ready").length;

  function layOut(matches, mark) {
    const isShown = (state) => matches(`${state.cluster} ${state.bundle} ${state.state}`.toLowerCase());
    const shown = clusters.map(([name, own]) => [name, own.filter(isShown)]).filter(([, own]) => own.length > 0);
    const present = new Set(shown.flatMap(([, own]) => own.map((state) => state.bundle)));
    const columns = bundles.filter((bundle) => present.has(bundle));
    const alike = Map.groupBy(shown, ([, own]) => JSON.stringify(own.map(({ bundle, state, details }) => [bundle, state, details])));

    function draw(group) {
      const names = group.map(([name]) => name);
      const heading = names.length <= 3 ? names.join(", ") : `${names[0]} and ${(names.length - 1).toLocaleString("en")} more`;
      const own = new Map(group[0][1].map((state) => [state.bundle, state]));
      const cell = (state) => state && mark(state.state, state.state, `${state.bundle} is ${state.state} on ${heading}`, () => describeState(state, names));
      return element("tr", {}, element("th", { scope: "row" }, heading), columns.map((bundle) => element("td", {}, cell(own.get(bundle)))));
    }

    return {
      summary: `${counted(columns.length, "bundle")} on ${counted(shown.length, "cluster")}`,
      head: element("tr", {}, element("td"), columns.map((bundle) => element("th", { scope: "col" }, bundle))),
      rows: [...alike.values()].sort((a, b) => troubles(b) - troubles(a)),
      draw,
    };
  }

  return explorer({ title: "Bundles at the end", filterBy: "cluster, bundle or state", hint: "Choose a state to see its reasons.", layOut });
}

function describeState({ bundle, state, details }, clusters) {
  const rest = clusters.length > MOST_NAMED ? ` and ${clusters.length - MOST_NAMED} more` : "";
  return [
    element("p", {}, element("b", {}, bundle), ` is ${state} on ${clusters.slice(0, MOST_NAMED).join(", ")}${rest}`),
    details.length > 0 ? element("pre", {}, details.join("\n")) : "",
  ];
}
