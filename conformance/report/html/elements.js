// Small builders of elements. Text only ever becomes a text node, never markup.

const PAGE_SIZE = 25;
const $ = (selector) => document.querySelector(selector);
const count = (number) => number.toLocaleString("en");
const themeColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

// element("p.muted", {title: "..."}, children...). The properties are optional, and empty children are left out.
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  node.append(...children.flat().filter((child) => child));
  return node;
}

// A <details> whose body is built when it first opens.
function disclosure(selector, summary, buildBody, open = false) {
  const node = element(`details.${selector}`, { open }, element("summary", summary));
  const build = () => node.append(...buildBody());
  if (open) build();
  else node.addEventListener("toggle", build, { once: true });
  return node;
}

// The first items, and a button that adds more.
function paged(items, build, first = PAGE_SIZE, start = 0) {
  const end = start + first;
  const nodes = items.slice(start, end).map((item, index) => build(item, start + index));
  if (end >= items.length) return nodes;
  const more = element("button.action", `Show more (${count(items.length - end)} left)`);
  more.onclick = () => more.replaceWith(...paged(items, build, 4 * PAGE_SIZE, end));
  return [...nodes, more];
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

function copyable(command) {
  const code = element("code", command);
  const button = element("button.action", "Copy");
  button.onclick = async () => {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(command);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected"; // a page served without TLS has no clipboard
    }
  };
  return element("div.command", code, button);
}
