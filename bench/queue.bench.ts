import type { Figure } from "./measure.ts";
import { simulate } from "./queue-simulation.ts";
import { bors, slipway, tide, train } from "./queue-strategies.ts";

const STRATEGIES = {
  Serial: train(1),
  "bors-style, batch 8": bors(8),
  "Tide-style, batch 8": tide(8),
  "Train, depth 3": train(3),
  "Train, depth 8": train(8),
  "Slipway, batch 8, depth 3": slipway(8, 3),
};

const WEATHER = {
  "No flakes, no retests": { flakes: 0, retests: 0 },
  "5% of runs flake, no retests": { flakes: 0.05, retests: 0 },
  "5% of runs flake, 1 retest": { flakes: 0.05, retests: 1 },
};

const BAD = [0.02, 0.05, 0.15];

function printComparison(): void {
  console.log("queue: merged per CI duration / runs per merge / good ones ejected per 1,000");
  for (const [title, weather] of Object.entries(WEATHER)) {
    console.log(`\n| ${title} | ${BAD.map((bad) => `${100 * bad}% bad`).join(" | ")} |\n|---|---|---|---|`);
    for (const [name, strategy] of Object.entries(STRATEGIES)) {
      const cells = BAD.map((bad) => simulate(strategy, { bad, ...weather })).map(
        ({ speed, cost, innocent }) => `${speed.toFixed(2)} / ${cost.toFixed(2)} / ${innocent.toFixed(1)}`,
      );
      console.log(`| ${name} | ${cells.join(" | ")} |`);
    }
  }
  console.log();
}

export async function run(): Promise<Figure[]> {
  printComparison();
  const conditions = { bad: 0.05, flakes: 0, retests: 0 };
  const { speed, cost } = simulate(slipway(8, 3), conditions);
  const gain = speed / simulate(train(1), conditions).speed;
  const rough = simulate(slipway(8, 3), { ...conditions, bad: 0.15 });
  return [
    { name: "merges over serial, at 5% bad", unit: "times", value: gain, digits: 2, atLeast: 5, baseline: 6.43 },
    { name: "CI for each merge, at 5% bad", unit: "runs", value: cost, digits: 2, target: 0.5, baseline: 0.47 },
    {
      name: "merges a CI duration, at 15% bad",
      unit: "PRs",
      value: rough.speed,
      digits: 2,
      atLeast: 2.5,
      baseline: 2.17,
    },
  ];
}
