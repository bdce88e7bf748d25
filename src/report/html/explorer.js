// A table of buttons that can be filtered, grown and walked with the arrow keys.

const ROWS_AT_ONCE = 40;

/** An element. Strings among its children become text, never markup. */
function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children.flat().filter((child) => child != null));
  return made;
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** A test of whether a text, in lower case, has every word of `query`. */
function matcher(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return (text) => words.every((word) => text.includes(word));
}

/**
 * A titled view with a filter, a table, and a place for the detail of the chosen mark.
 * `layOut(matches, mark)` gives the table's `head`, its `rows`, how to `draw` one, and a `summary`.
 */
function explorer({ title, filterBy, hint, layOut, startsAtEnd }) {
  const filter = element("input", { type: "search", placeholder: `Filter by ${filterBy}`, ariaLabel: `${title}: filter by ${filterBy}` });
  const summary = element("span", { className: "muted" });
  const scroller = element("div", { className: "scroller" });
  const more = element("button", { className: "plain" });
  const detail = element("div", { className: "detail", ariaLive: "polite" });
  let chosen;

  function choose(button, describe) {
    chosen?.removeAttribute("aria-current");
    scroller.querySelector('[tabindex="0"]')?.setAttribute("tabindex", "-1");
    chosen = Object.assign(button, { ariaCurrent: "true", tabIndex: 0 });
    detail.replaceChildren(...describe());
  }

  function mark(className, text, label, describe) {
    const button = element("button", { className: `mark ${className}`, title: label, ariaLabel: label, tabIndex: -1 }, text);
    // Safari does not focus a button that is clicked.
    if (describe) button.onfocus = button.onclick = () => choose(button, describe);
    return button;
  }

  function draw() {
    const layout = layOut(matcher(filter.value), mark);
    const body = element("tbody");
    more.onclick = () => {
      body.append(...layout.rows.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE).map(layout.draw));
      more.textContent = `Show more (${counted(layout.rows.length - body.rows.length, "row")} left)`;
      more.hidden = body.rows.length === layout.rows.length;
    };
    more.onclick();
    const firstRow = [...(body.rows[0]?.querySelectorAll("button") ?? [])];
    firstRow.at(startsAtEnd ? -1 : 0)?.setAttribute("tabindex", "0");
    if (startsAtEnd) requestAnimationFrame(() => (scroller.scrollLeft = scroller.scrollWidth));
    scroller.replaceChildren(element("table", { ariaLabel: title }, element("thead", {}, layout.head), body));
    scroller.hidden = layout.rows.length === 0;
    summary.textContent = layout.summary;
    detail.replaceChildren(element("p", { className: "muted" }, hint));
  }

  filter.oninput = draw;
  scroller.onkeydown = walk;
  draw();
  return element("section", { className: "view" }, element("h5", {}, title), filter, summary, scroller, more, detail);
}

/** Moves the focus from one mark to its neighbour. */
function walk(event) {
  const row = event.target.closest("tbody tr");
  if (!row) return;
  const marks = [...row.querySelectorAll("button")];
  const column = (mark) => mark.closest("td").cellIndex;
  const across = (direction) => {
    let other = row[direction];
    while (other && !other.querySelector("button")) other = other[direction];
    const distance = (mark) => Math.abs(column(mark) - column(event.target));
    return other && [...other.querySelectorAll("button")].sort((a, b) => distance(a) - distance(b))[0];
  };
  const move = {
    ArrowLeft: () => marks[marks.indexOf(event.target) - 1],
    ArrowRight: () => marks[marks.indexOf(event.target) + 1],
    ArrowUp: () => across("previousElementSibling"),
    ArrowDown: () => across("nextElementSibling"),
    Home: () => marks[0],
    End: () => marks.at(-1),
  }[event.key];
  if (!move) return;
  event.preventDefault();
  move()?.focus();
}

const byName = new Intl.Collator("en", { numeric: true }).compare;
