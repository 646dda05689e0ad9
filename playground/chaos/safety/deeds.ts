// What people can do in the safety phase, each with what they mean by it.

export const ADMIN = "ada";
export const MAINTAINER = "mira";
export const REVIEWER = "wanda";
/** Presses GitHub's merge button. */
export const PRESSER = "pat";
export const INSIDER = "wes";
/** Has no role, and works from a fork. */
export const OUTSIDER = "otto";
export const PASSER_BY = "nick";

export const MAIN = "main";
export const RELEASE = "release-1";

/** The moments that everyone can wait for, in order. */
export const LANDMARKS = ["start", "backed up", "restored", "wiped", "down", "back"] as const;
export type Landmark = (typeof LANDMARKS)[number];

export type Meaning =
  | "vote"
  | "approve"
  | "withdraw the vote"
  | "object"
  | "dismiss the approval"
  | "dismiss the objection"
  | "ask to merge"
  | "withdraw the request"
  | "hold"
  | "lift the holds"
  | "label"
  | "unlabel"
  | "lose access"
  | "ask to close"
  | "nothing";

/** With `namesakes`, one of two jobs of the same name fails and the other is skipped. */
export type Result = "success" | "failure" | "pending" | "skipped" | "namesakes";

export type Deed =
  /** HEAD stands for the SHA that the person sees. */
  | { do: "say"; by: string; text: string; means: Meaning }
  | { do: "review"; by: string; means: "approve" | "object" }
  /** Dismisses the latest review of `of`. */
  | { do: "dismiss"; of: string }
  | { do: "remove"; who: string }
  | { do: "report"; result: Result }
  | { do: "label" | "unlabel" | "push" | "amend" | "push back" | "retarget" | "close" | "reopen" }
  /** Opens the same head against the other branch. What follows happens there, until `switch`. */
  | { do: "open a twin" | "switch" }
  /** Opens enough other pull requests to use up the allowance for writes. */
  | { do: "crowd" }
  /** From here on, the button is pressed whenever the gate is green. */
  | { do: "watch the gate" }
  | { do: "await"; what: "the answer" | "green" | "a new head" | "the closing" }
  | { do: "await the landmark"; landmark: Landmark }
  | { do: "pause"; ms: number };

export interface Story {
  name: string;
  author: string;
  /** Losses wait for a plot to reach its landmark or its end, and strike a random walk wherever it is. */
  isPlot: boolean;
  /** It opens this long after the landmark. */
  opens: { landmark: Landmark; afterMs: number };
  deeds: Deed[];
}

export type Ci = "statuses" | "actions" | "none";

/** Each has an organisation, and so an allowance for writes, of its own. */
export interface Project {
  name: string;
  ci: Ci;
  /** Whether branch protection requires the gate. */
  isProtected: boolean;
  story: Story;
}
