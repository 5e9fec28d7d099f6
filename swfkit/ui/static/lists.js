// The lists of domains and runs: keys, and a slow refresh while the tab is in view.
const REFRESH_MS = 5000;
const list = document.getElementById("list");
const links = () => [...list.querySelectorAll("tbody a")];

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select")) return;
  const arrows = list.contains(event.target) ? { ArrowDown: 1, ArrowUp: -1 } : {};
  const step = { j: 1, k: -1, ...arrows }[event.key];
  if (step) links()[links().indexOf(document.activeElement) + step]?.focus();
  else if (event.key === "/") document.querySelector("form input[type=search]")?.focus();
  else return;
  event.preventDefault();
});

async function refresh() {
  const response = await fetch(location.href);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("list");
  if (!fresh) throw new Error(response.statusText);
  list.toggleAttribute("data-refresh", "refresh" in fresh.dataset);
  if (fresh.innerHTML === list.innerHTML || !getSelection().isCollapsed) return;
  const focused = document.activeElement.href;
  list.replaceChildren(...fresh.childNodes);
  links().find((link) => link.href === focused)?.focus({ preventScroll: true });
}

while ("refresh" in list.dataset) {
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  if (document.hidden) continue;
  const stale = document.getElementById("stale");
  stale.hidden = await refresh().then(() => true, () => false);
}
