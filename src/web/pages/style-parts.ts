// The parts that pages are made of.
export const PARTS_STYLE = `
.good { --tone: var(--good); --tone-bg: var(--good-bg); }
.bad { --tone: var(--bad); --tone-bg: var(--bad-bg); }
.warn, .busy { --tone: var(--warn); --tone-bg: var(--warn-bg); }
.info { --tone: var(--accent); --tone-bg: var(--accent-bg); }
.idle { --tone: var(--muted); --tone-bg: var(--sunken); }
.icon {
  flex: none; width: 1rem; height: 1rem; fill: none; stroke: var(--tone, currentColor); stroke-width: 1.75;
  stroke-linecap: round; stroke-linejoin: round;
}
.badge {
  display: inline-flex; align-items: center; gap: 0.3rem; padding: 0.15rem 0.6rem 0.15rem 0.45rem; border-radius: 1rem;
  background: var(--tone-bg); color: var(--tone); font-size: 0.8125rem; font-weight: 600; white-space: nowrap; text-decoration: none;
}
.tag { padding: 0 0.5rem; border: 1px solid var(--border); border-radius: 1rem; color: var(--muted); font-size: 0.75rem; font-weight: 400; }

.heading { display: flex; flex-wrap: wrap; align-items: flex-end; justify-content: space-between; gap: 0.75rem 2rem; }
.heading > div { display: grid; gap: 0.4rem; flex: 1 1 20rem; }
.section { display: grid; grid-template-columns: minmax(0, 1fr); gap: 0.7rem; align-content: start; }
.section > h2 .muted { margin-left: 0.35rem; font-weight: 400; }
.meta { display: flex; flex-wrap: wrap; align-items: center; gap: 0.25rem 0.75rem; color: var(--muted); font-size: 0.8125rem; }
.card { background: var(--surface); border: 1px solid var(--border); border-radius: var(--radius); }
.padded { padding: 1rem 1.25rem; }
.notice { display: flex; gap: 0.6rem; padding: 0.8rem 1.25rem; border-radius: var(--radius); background: var(--tone-bg); }
.notice > .icon { margin-top: 0.22rem; }
.notice code { background: var(--surface); }
.empty { display: grid; justify-items: center; gap: 0.5rem; padding: 3rem 1.25rem; text-align: center; }
.empty > svg { width: 4.5rem; margin-bottom: 0.25rem; fill: none; stroke: var(--border-strong); stroke-width: 1.5; stroke-linecap: round; stroke-linejoin: round; }
.empty p { max-width: 34rem; color: var(--muted); }
.empty .button { margin-top: 0.75rem; }

.rows { padding: 0; list-style: none; }
.rows > li { display: flex; align-items: flex-start; gap: 0.4rem 1rem; padding: 0.85rem 1.25rem; }
.rows > li + li { border-top: 1px solid var(--border); }
.grow { display: grid; grid-template-columns: minmax(0, 1fr); gap: 0.3rem; flex: 1; min-width: 0; }
.title { color: var(--text); font-weight: 600; text-decoration: none; }
.title:hover { color: var(--accent); }
.title .muted, h1 .muted { font-weight: 400; white-space: nowrap; }
.causes { padding-left: 1.1rem; list-style: disc; font-size: 0.875rem; }
.causes ::marker { color: var(--border-strong); }
.problems li { min-width: 0; }
.problems pre { margin-top: 0.4rem; padding: 0.6rem 0.8rem; max-height: 20rem; overflow: auto; border-radius: 6px; background: var(--sunken); }
.problems { display: grid; gap: 0.7rem; padding: 0; list-style: none; }

.scroll { position: relative; overflow-x: auto; }
table { width: 100%; border-collapse: collapse; overflow-wrap: break-word; }
th, td { padding: 0.6rem 0.75rem; text-align: left; vertical-align: top; }
:is(th, td):first-child { padding-left: 1.25rem; }
:is(th, td):last-child { padding-right: 1.25rem; }
thead th { color: var(--muted); font-size: 0.8125rem; font-weight: 600; white-space: nowrap; }
tbody th { font-weight: 500; }
tbody tr > * { border-top: 1px solid var(--border); }
@media (max-width: 40rem) {
  .rows > li { flex-wrap: wrap; }
  .rows > li, .padded, .notice { padding-inline: 0.9rem; }
  .rows > li > .grow { flex-basis: 80%; }
  :is(th, td):first-child { padding-left: 0.9rem; }
}
`;
