// Makes the finished page interactive. Users' text is only ever moved, never parsed as markup.
"use strict";

const PAGE_ROWS = 12;
const MOST_TABS = 16;
const collator = new Intl.Collator("en", { numeric: true });

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function saveFigure(pane) {
  const svg = pane.querySelector("svg").cloneNode(true);
  const ground = document.createElementNS(svg.namespaceURI, "rect");
  for (const [name, value] of [["width", "100%"], ["height", "100%"], ["fill", "#fff"]])
    ground.setAttribute(name, value);
  svg.prepend(ground);
  const file = new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
  const name = pane.dataset.name.toLowerCase().match(/[a-z0-9]+/g) ?? ["figure"];
  element("a", { href: URL.createObjectURL(file), download: `${name.join("-")}.svg` }).click();
}

function setUpFigure(figure) {
  const panes = [...figure.querySelectorAll(".pane")];
  if (!panes.length) return;
  const header = figure.querySelector("header");
  const save = () => saveFigure(panes.find((pane) => !pane.hidden));
  header.append(element("button", { className: "save", onclick: save }, "Save SVG"));
  if (panes.length === 1) return;

  const tabs = panes.map((pane, index) =>
    element("button", { onclick: () => show(index) }, pane.dataset.name));
  const menu = element("select", { onchange: () => show(menu.selectedIndex) },
    ...panes.map((pane) => new Option(pane.dataset.name)));
  function show(chosen) {
    panes.forEach((pane, index) => {
      pane.hidden = index !== chosen;
      tabs[index].setAttribute("aria-pressed", index === chosen);
    });
  }
  header.after(element("div", { className: "tabs" }, ...(panes.length > MOST_TABS ? [menu] : tabs)));
  show(0);
}

// A number for a numeric cell, text for any other, and null where the value is missing.
function sortKey(cell) {
  if (!cell.classList.contains("n")) return cell.textContent.trim() || null;
  const text = (cell.dataset.v ?? cell.textContent).replaceAll(",", "").replace("inf", "Infinity");
  const value = parseFloat(text);
  return Number.isNaN(value) ? null : value;
}

function sortRows(rows, column, direction) {
  for (const row of rows) row.key = sortKey(row.node.cells[column]);
  rows.sort((a, b) => {
    if (a.key === null || b.key === null) return (a.key === null) - (b.key === null);
    return direction * (typeof a.key === "number" ? a.key - b.key : collator.compare(a.key, b.key));
  });
}

function setUpSorting(table, rows, redraw) {
  const titles = [...table.tHead.rows[0].cells];
  titles.forEach((title, column) => {
    title.classList.toggle("n", rows[0].node.cells[column].classList.contains("n"));
    title.replaceChildren(element("button", {}, title.textContent.replaceAll("_", " ")));
    title.onclick = () => {
      const ascending = title.getAttribute("aria-sort") !== "ascending";
      for (const other of titles) other.removeAttribute("aria-sort");
      title.setAttribute("aria-sort", ascending ? "ascending" : "descending");
      sortRows(rows, column, ascending ? 1 : -1);
      redraw();
    };
  });
}

function setUpTable(listing) {
  const table = listing.querySelector("table");
  const body = table.tBodies[0];
  const rows = [...body.rows].map((node) => ({
    node,
    text: [...node.cells].map((cell) => cell.textContent).join("\t").toLowerCase(),
  }));
  if (!rows.length) return;

  let first = 0;
  const search = element("input", { type: "search", placeholder: "Search", oninput: () => draw(0) });
  const status = element("span", { className: "status" });
  const back = element("button", { onclick: () => draw(first - PAGE_ROWS) }, "Previous");
  const next = element("button", { onclick: () => draw(first + PAGE_ROWS) }, "Next");
  function draw(from) {
    const words = search.value.toLowerCase().split(/\s+/);
    const found = rows.filter((row) => words.every((word) => row.text.includes(word)));
    const end = Math.min(from + PAGE_ROWS, found.length);
    first = from;
    body.replaceChildren(...found.slice(first, end).map((row) => row.node));
    status.textContent =
      found.length ? `${first + 1}–${end} of ${found.length.toLocaleString("en")}` : "No match";
    back.disabled = first === 0;
    next.disabled = end === found.length;
  }
  search.setAttribute("aria-label", "Search the table");
  if (rows.length > PAGE_ROWS)
    table.parentNode.before(element("div", { className: "tools" }, search, status, back, next));
  body.onclick = (event) => event.target.closest(".long")?.classList.toggle("whole");
  setUpSorting(table, rows, () => draw(0));
  draw(0);
}

function followScrolling() {
  const observer = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries)
      document.querySelector(`nav a[href="#${target.id}"]`).classList.toggle("current", isIntersecting);
  }, { rootMargin: "-25% 0px -74% 0px" });
  document.querySelectorAll("section").forEach((section) => observer.observe(section));
}

// A narrow figure with no partner takes its whole row.
function widenLoneFigure(section) {
  const halves = section.querySelectorAll(".half");
  if (halves.length % 2) halves[halves.length - 1].classList.add("full");
}

document.querySelectorAll("section").forEach(widenLoneFigure);
document.querySelectorAll("figure").forEach(setUpFigure);
document.querySelectorAll(".listing").forEach(setUpTable);
followScrolling();
