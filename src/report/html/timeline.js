// A scenario's writes: a lane for each cluster, a column for each moment at which anything happened.

const MANAGEMENT = "local";
const MOST_MOMENTS = 60;
const LANES_IN_VIEW = 10;
const MARKS_AT_FIRST = 15;
const MARKS_AT_ONCE = 200;
const VERBS = { create: ["+", "created"], update: ["~", "changed"], delete: ["−", "deleted"] };

function clock(millis) {
  return `${Math.floor(millis / 60000)}:${((millis % 60000) / 1000).toFixed(3).padStart(6, "0")}`;
}

/** `steps` has the text of each step of the scenario. */
function timeline(writes, steps) {
  const stepOf = (write) => steps[write.step] ?? "Start";
  const searchable = (write) =>
    (write.searchable ??= [write.cluster, write.verb, write.object, write.actor, write.fields.map(([path]) => path)].join(" ").toLowerCase());

  function layOut(matches, mark) {
    const shown = writes.filter((write) => matches(searchable(write)));
    const moments = inMoments(shown);
    const lanes = new Map();
    moments.forEach((moment, column) => {
      for (const [cluster, cell] of Map.groupBy(moment, (write) => write.cluster)) {
        if (!lanes.has(cluster)) lanes.set(cluster, []);
        lanes.get(cluster)[column] = cell;
      }
    });
    // Among many, the clusters on which something happened last are the likeliest to matter.
    const lateness = (cluster) => (lanes.size > LANES_IN_VIEW ? lanes.get(cluster).length : 0);
    const stepHeading = (own) => element("th", { className: "step", colSpan: own.length, scope: "colgroup", title: stepOf(own[0][0]) }, stepOf(own[0][0]));
    const time = ([first]) => element("th", { className: "moment", scope: "col" }, clock(first.millis));
    const markOf = (write) => {
      const [sign, verb] = VERBS[write.verb];
      const initials = write.object.split(" ")[0].replace(/[a-z0-9]/g, "");
      return mark(write.verb, sign + initials, `${write.object} ${verb} by ${write.actor}`, () => describe(write, stepOf(write)));
    };
    const marks = (cell, count) => {
      if (cell.length <= count + 1) return cell.map(markOf);
      const rest = mark("rest", `${cell.length - count} more`, `Show more of ${counted(cell.length - count, "write")}`);
      rest.onclick = () => {
        const next = marks(cell.slice(count), MARKS_AT_ONCE);
        rest.replaceWith(...next);
        next[0].focus();
      };
      return [...cell.slice(0, count).map(markOf), rest];
    };
    return {
      summary: `${counted(shown.length, "write")} on ${counted(lanes.size, "cluster")}`,
      head: [
        element("tr", {}, element("td"), [...Map.groupBy(moments, ([first]) => first.step).values()].map(stepHeading)),
        element("tr", {}, element("td"), moments.map(time)),
      ],
      rows: [...lanes].sort(([a], [b]) => (b === MANAGEMENT) - (a === MANAGEMENT) || lateness(b) - lateness(a) || byName(a, b)),
      draw: ([cluster, cells]) =>
        element("tr", {},
          element("th", { scope: "row" }, cluster === MANAGEMENT ? "management" : cluster),
          moments.map((_, column) => element("td", {}, cells[column] && element("div", { className: "marks" }, marks(cells[column], MARKS_AT_FIRST)))),
        ),
    };
  }

  return explorer({
    title: "Timeline",
    filterBy: "cluster, object, writer or field",
    hint: "Choose a write to see what it changed: + created, ~ changed, − deleted. The arrow keys move between them.",
    layOut,
    startsAtEnd: true,
  });
}

/** Groups writes by step and time, as finely as leaves the columns few enough to read. */
function inMoments(writes) {
  for (let span = 1; ; span *= 10) {
    const moments = Map.groupBy(writes, (write) => `${write.step} ${Math.floor(write.millis / span)}`);
    if (moments.size <= MOST_MOMENTS || span > writes.at(-1).millis) return [...moments.values()];
  }
}

function describe(write, step) {
  const place = write.cluster === MANAGEMENT ? "the management cluster" : `cluster ${write.cluster}`;
  const cause = write.cause ? `, for ${write.cause}` : "";
  const side = (name, value) => element("td", {}, value == null ? null : element(name, {}, value));
  const isUpdate = write.verb === "update";
  const headings = isUpdate ? ["Field", "Before", "After"] : ["Field", "Value"];
  const field = ([path, before, after]) =>
    element("tr", {}, element("td", {}, path), isUpdate ? [side("del", before), side("ins", after)] : side("span", after));
  const fields = element("table", {}, element("tr", {}, headings.map((heading) => element("th", { scope: "col" }, heading))), write.fields.map(field));
  return [
    element("p", {}, element("b", {}, write.object), ` on ${place} was ${VERBS[write.verb][1]} at ${clock(write.millis)} by `, element("b", {}, write.actor), cause),
    element("p", { className: "muted" }, `After: ${step}`),
    write.fields.length > 0 ? fields : "",
    write.more > 0 ? element("p", { className: "muted" }, `and ${counted(write.more, "more field")}`) : "",
  ];
}
