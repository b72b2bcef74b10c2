
// The arrays of packing.py.
function unpack(packed) {
  const [kind, text] = packed || ["Int8Array", ""];
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
  return new window[kind](bytes.buffer);
}

// The items that the page knows by id: the search, the table of leaks, and the words for the map's popups.
const items = (() => {
  const data = JSON.parse(document.getElementById("item-data").textContent);
  const PAGE = 10;
  const number = (count) => count.toLocaleString("en");
  const category = (packed) => {
    const codes = unpack(packed?.codes);
    return (at) => packed?.names[codes[at]] ?? "";
  };
  const [splitOf, reasonOf, rows] = [category(data.splits), category(data.reasons), unpack(data.rows)];

  const leaks = (() => {
    const given = data.leaks ?? {};
    const [split, other, kind, detail] = [given.splits, given.counterpartSplits, given.kinds, given.details].map(category);
    const counterparts = unpack(given.counterparts);
    return Array.from(unpack(given.items), (item, at) => ({
      item,
      split: split(at),
      counterpart: counterparts[at],
      counterpartSplit: other(at),
      how: [kind(at), detail(at)].filter(Boolean).join(": "),
    }));
  })();
  const leaksByItem = new Map();
  for (const leak of leaks) leaksByItem.set(leak.item, [...(leaksByItem.get(leak.item) ?? []), leak]);

  function rowName(row) {
    if (!(row >= 0)) return "";
    for (const source of data.sources) {
      if (row < source.rows) return `Data row ${number(row + 1)} of ${source.name}`;
      row -= source.rows;
    }
  }

  const api = {
    rowName,
    leaksOf: (item) => leaksByItem.get(item) ?? [],
    hasLeaks: leaks.length > 0,
    // map.js sets this.
    showOnMap: null,
    showInTable() {},
  };
  const link = (item) =>
    api.showOnMap ? element("button", { className: "link", onclick: () => api.showOnMap(item) }, data.ids[item]) : data.ids[item];

  // The lines of a popup.
  api.describe = (item) => [
    [element("b", {}, data.ids[item]), splitOf(item) && ` (${splitOf(item)})`],
    ...api.leaksOf(item).map((leak) => [
      data.leaks.arePast ? "Before the repair, it leaked against " : "Leaks against ",
      link(leak.counterpart),
      ` (${leak.counterpartSplit}): ${leak.how}`,
    ]),
    [reasonOf(item)],
    [rowName(rows[item])],
  ];

  const section = document.getElementById("items");
  if (!section) return api;
  const [table, search, only, found, previous, next] = ["table", "#search", "#only", "#found", "#previous", "#next"].map(
    (selector) => section.querySelector(selector),
  );
  const columns = leaks.length ? ["Item", "Split", "Leaks against", "How"] : ["Item", "Split", "Note"];
  table.tHead.rows[0].append(...columns.map((name) => element("th", { className: "words" }, name)));
  only?.append(...data.leaks.splits.names.map((name) => new Option(name)));
  let [matches, first, chosen] = [[], 0, null];

  function cellsOf({ item, split, counterpart, counterpartSplit, how }) {
    if (!leaks.length) return [[link(item)], [split], [[reasonOf(item), rowName(rows[item])].filter(Boolean).join(". ")]];
    if (how === undefined) return [[link(item)], [split], [data.hasEveryLeak ? "nothing" : "see leaks.csv"], []];
    return [[link(item)], [split], [link(counterpart), ` (${counterpartSplit})`], [how]];
  }

  function show() {
    const shown = matches.slice(first, first + PAGE);
    table.tBodies[0].replaceChildren(
      ...shown.map((match) =>
        element(
          "tr",
          { className: match.item === chosen ? "chosen" : "" },
          ...cellsOf(match).map((content) => element("td", { className: "words" }, ...content)),
        ),
      ),
    );
    table.parentElement.hidden = !shown.length;
    previous.hidden = next.hidden = matches.length <= PAGE;
    [previous.disabled, next.disabled] = [first === 0, first + PAGE >= matches.length];
    const none = data.isComplete ? "No item has such an id." : "No item on this page has such an id. leaks.csv has every leak.";
    const range = `${number(first + 1)} to ${number(first + shown.length)} of ${number(matches.length)}`;
    found.textContent = shown.length ? range : search.value.trim() ? none : "";
    fitTable(table);
  }

  // Without a query, the leaks; with one, every item whose id holds it, and an exact match first.
  function filter() {
    const query = search.value.trim().toLowerCase();
    const [exact, partial] = [[], []];
    for (const [item, id] of query ? data.ids.entries() : []) {
      if (!id.toLowerCase().includes(query)) continue;
      (id.length === query.length ? exact : partial).push(...(leaksByItem.get(item) ?? [{ item, split: splitOf(item) }]));
    }
    matches = (query ? exact.concat(partial) : leaks).filter((match) => !only?.value || match.split === only.value);
    first = 0;
    show();
  }

  api.showInTable = (item) => {
    const position = () => matches.findIndex((match) => match.item === item);
    chosen = item;
    if (position() < 0 && leaksByItem.has(item)) {
      search.value = only.value = "";
      filter();
    }
    if (position() >= 0) first = position() - (position() % PAGE);
    show();
  };

  search.oninput = filter;
  search.addEventListener("keydown", ({ key }) => key === "Enter" && matches.length && api.showOnMap?.(matches[0].item));
  if (only) only.onchange = filter;
  previous.onclick = () => ((first -= PAGE), show());
  next.onclick = () => ((first += PAGE), show());
  addEventListener("DOMContentLoaded", filter); // by when the map has said whether ids are links
  return api;
})();
