// A browser doesn't send the server an address's fragment, so a link to a log's line would be lost in signing in.
function carryFragment() {
  for (const link of document.querySelectorAll("a")) {
    const url = new URL(link.href || location.href);
    const next = url.origin === location.origin && url.pathname === "/sign-in" && url.searchParams.get("next");
    if (!next) continue;
    url.searchParams.set("next", next.replace(/#.*/, "") + location.hash);
    link.setAttribute("href", url.pathname + url.search);
  }
}

carryFragment();
// Choosing a line changes the address without an event.
addEventListener("click", carryFragment, { capture: true });
