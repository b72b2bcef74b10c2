// Tables: sorting, showing all rows, and fitting the width. What is declared here serves the other scripts too.
"use strict";

// An element with these children. Strings among them become text, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function fitTable(table) {
  const names = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  table.classList.remove("tight", "stacked");
  for (const layout of ["tight", "stacked"]) {
    if (table.offsetWidth <= table.parentElement.clientWidth) return;
    table.classList.remove("tight");
    table.classList.add(layout);
  }
  for (const row of table.tBodies[0].rows) for (const cell of row.cells) cell.dataset.label = names[cell.cellIndex];
}

(() => {
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  for (const table of document.querySelectorAll("table[data-keys]")) {
    const keys = JSON.parse(table.dataset.keys);
    const rows = [...table.tBodies[0].rows].map((row, at) => ({ row, keys: [row.cells[0].textContent, ...keys[at]] }));
    const headers = [...table.tHead.rows[0].cells];
    headers.forEach((header, column) => {
      const sort = () => {
        const isAscending = header.hasAttribute("aria-sort") ? header.getAttribute("aria-sort") === "descending" : !column;
        headers.forEach((each) => each.removeAttribute("aria-sort"));
        header.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
        const compare = column ? (a, b) => a - b : byName;
        const sorted = [...rows].sort((a, b) => compare(a.keys[column], b.keys[column]) * (isAscending ? 1 : -1));
        table.tBodies[0].append(...sorted.map(({ row }) => row));
        fitTable(table);
      };
      header.append(element("button", { onclick: sort }, ...header.childNodes));
    });
  }

  for (const button of document.querySelectorAll("button.more")) {
    const [table, showAll] = [button.previousElementSibling.firstElementChild, button.textContent];
    button.onclick = () => {
      const isShort = table.classList.toggle("short");
      button.textContent = isShort ? showAll : "Show fewer";
      fitTable(table);
      if (isShort) button.scrollIntoView({ block: "nearest" });
    };
  }

  const fitAll = () => document.querySelectorAll(".wide table").forEach(fitTable);
  let shortened = [];
  addEventListener("resize", fitAll);
  addEventListener("beforeprint", () => {
    document.body.classList.add("printing");
    shortened = [...document.querySelectorAll("table.short")];
    shortened.forEach((table) => table.classList.remove("short"));
    fitAll();
  });
  addEventListener("afterprint", () => {
    document.body.classList.remove("printing");
    shortened.forEach((table) => table.classList.add("short"));
    fitAll();
  });
  fitAll();
})();
