import { z } from "zod";
import { isExpression } from "../lib/text/patterns.ts";
import { listed, quoted } from "../lib/text/words.ts";
import {
  clusterChoice,
  duration,
  imageName,
  listOf,
  objectName,
  oneOf,
  REQUIRED,
  repositoryPath,
  scalarText,
  section,
  template,
  text,
} from "./fields.ts";

const MAX_SOURCES = 20;

function exactlyOneOf(...keys: string[]) {
  const count = (given: Record<string, unknown>) => keys.filter((key) => given[key]).length;
  const all = listed(keys.map(quoted));
  const either = keys.length === 2 ? listed(keys.map(quoted), "or") : `one of ${all}`;
  return [
    z.refine<Record<string, unknown>>((given) => count(given) >= 1, `${REQUIRED} to have ${either}`),
    z.refine<Record<string, unknown>>((given) => count(given) <= 1, `must have only one of ${all}`),
  ];
}

const crdName = text.regex(/^[a-z0-9-]+(\.[a-z0-9-]+){2,}$/, "must be a CRD's name, such as `widgets.example.org`");
const apiName = text.regex(/^[a-z0-9][a-z0-9.-]*(\/[a-z0-9]+)?$/, "must be an API such as `monitoring.coreos.com/v1`");
const statusValue = z.union([z.string(), z.number(), z.boolean()], "must be text").transform(String);

const ready = section({
  kind: text.optional().describe("The kind whose objects must be ready. Unset, the `activate` objects"),
  condition: text.optional().describe("A condition that must be true, such as `Available`"),
  field: text
    .regex(/^status(\.[\w-]+)+$/, "must be a path such as `status.phase`")
    .optional()
    .describe("Instead of `condition`, a field such as `status.phase`"),
  equals: statusValue.optional().describe("The value that `field` must have"),
})
  .check(...exactlyOneOf("condition", "field"))
  .refine(({ field, equals }) => !field || equals !== undefined, `${REQUIRED} to have \`equals\` beside \`field\``);

const pause = section({
  annotation: text
    .regex(/^([a-z0-9.-]{1,253}\/)?[\w.-]{1,63}$/, "must be an annotation's name")
    .describe("The annotation to set on the operator's custom resources"),
  value: statusValue.default("true").describe("The annotation's value"),
});

const pattern = template.refine(isExpression, "must be a name, or a regular expression such as `.*-metrics`");

const identity = {
  group: pattern.optional().describe("An API group, such as `monitoring.coreos.com`"),
  version: pattern.optional().describe("A version, such as `v1`"),
  kind: pattern.optional().describe("A kind"),
  name: pattern.optional().describe("A name as rendered, with any prefix"),
  namespace: pattern.optional().describe("A namespace as rendered"),
};
const selects = (target: object) => Object.keys(target).length > 0;
const SELECTS = `${REQUIRED} to say which objects it means, as with \`kind\` or \`name\``;

const patch = section({
  patch: template.optional().describe("A strategic merge patch or a JSON patch, as text"),
  path: repositoryPath.optional().describe("Instead of `patch`, a file that holds it"),
  target: section({
    ...identity,
    labelSelector: text.optional().describe("A selector of labels"),
    annotationSelector: text.optional().describe("A selector of annotations"),
  })
    .refine(selects, SELECTS)
    .optional()
    .describe("The objects to patch. Unset, the one that a strategic merge patch names"),
}).check(...exactlyOneOf("patch", "path"));

const tools = {
  helm: section({
    chart: repositoryPath.describe("The chart's folder"),
    values: z.record(z.string(), z.unknown()).default({}).describe("Values, which win over `valuesFiles`"),
    valuesFiles: listOf(repositoryPath)
      .default([])
      .describe("Values files, from the repository's root. Later ones win"),
  })
    .optional()
    .describe("Deploys a Helm chart"),
  kustomize: section({ path: repositoryPath.describe("The kustomization's folder") })
    .optional()
    .describe("Deploys a kustomization"),
  manifests: section({ paths: listOf(repositoryPath).describe("Files or globs") })
    .optional()
    .describe("Deploys plain manifests"),
};

const source = section(tools).check(...exactlyOneOf("helm", "kustomize", "manifests"));

export const stagingSchema = section({
  ...tools,
  sources: listOf(source)
    .refine(({ length }) => length >= 1 && length <= MAX_SOURCES, `must have from 1 to ${MAX_SOURCES} sources`)
    .optional()
    .describe("Deploys [several of those](staging.md#sources), in order"),
  exclude: listOf(section(identity).refine(selects, SELECTS))
    .optional()
    .describe("Objects to leave out. Each value is a regular expression that must match whole"),
  patches: listOf(patch).optional().describe("Changes to the rendered objects, as kustomize's `patches`"),
  secrets: listOf(objectName)
    .optional()
    .describe(
      "[Granted](../operating/server.md#grants) Secrets to copy in. Pods pull with those that are registry logins",
    ),
  artifacts: text.optional().describe("A job whose artifacts are laid over the checkout before rendering"),
  needs: listOf(text).default([]).describe("Jobs, or other CI's checks, that must pass first"),
  images: z
    .record(text, imageName)
    .default({})
    .describe(
      "From the name of an image, a container or an environment variable to [the image that replaces it](staging.md#images)",
    ),
  isolation: oneOf(["namespace", "cluster", "exclusive"])
    .default("namespace")
    .describe(
      "`namespace`, `cluster` for [a throwaway cluster](clusters.md), or `exclusive` for [a leased one](staging-isolation.md)",
    ),
  ...clusterChoice,
  upgradeFrom: scalarText
    .optional()
    .describe(
      "What [the upgrade test](clusters.md#the-upgrade-test) starts from: `base` (the default), `latest-tag`, or a tag",
    ),
  requires: section({
    crds: listOf(crdName).default([]).describe("CRDs, such as `certificates.cert-manager.io`"),
    apis: listOf(apiName).default([]).describe("APIs, such as `monitoring.coreos.com/v1`"),
  })
    .prefault({})
    .describe("What the cluster must already have"),
  activate: listOf(repositoryPath).default([]).describe("Files of objects to create once the operator is up"),
  ready: ready.optional().describe("What custom resources must show before the environment is ready"),
  pause: pause.optional().describe("How `/pause-staging` pauses the operator. Unset, it scales to zero"),
  links: z
    .record(text, template.regex(/^https?:\/\/./, "must start with `https://` or `http://`"))
    .default({})
    .describe("From a title to an address, shown once the environment is ready. The first is the GitHub Deployment's"),
  notes: listOf(template).default([]).describe("Sentences shown once the environment is ready"),
  timeout: duration.prefault("10m").describe("How long a rollout may take"),
  ttl: duration.prefault("72h").describe("How long an environment lasts without activity"),
})
  .check(...exactlyOneOf("helm", "kustomize", "manifests", "sources"))
  .refine(
    (given) => !given.ready || given.ready.kind || given.activate.length > 0,
    `${REQUIRED} to have \`activate\` or \`ready.kind\`, to say which objects \`ready\` is about`,
  );

export type StagingConfig = z.infer<typeof stagingSchema>;
export type Isolation = StagingConfig["isolation"];
