// The files of a large operator's repository: its own Go, a vendor tree, manifests, a chart and some pictures.
import { seeded } from "./queue-random.ts";

export const FILES = 20_000;
const BYTES = 200 * 1024 ** 2;
export const CHART = "charts/operator";

export type Files = Record<string, string | Buffer>;

const WORDS = `pod node cluster spec status client context config name list watch event volume secret service route
  policy rule owner label index cache queue lease token scope field value option result request response handler
  reader writer stream buffer schema version group kind resource object meta time limit retry port host address
  network storage image tenant backup restore snapshot replica shard member leader health metric probe`.split(/\s+/);

const random = seeded(1);
export const below = (limit: number): number => Math.floor(random() * limit);
export const pick = <Item>(items: readonly Item[]): Item => items[below(items.length)] as Item;
const word = () => pick(WORDS);
const capital = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
const times = <Item>(count: number, make: (index: number) => Item): Item[] =>
  Array.from({ length: count }, (_, index) => make(index));
export const sentence = (): string => times(4 + below(8), word).join(" ");

/** A file keeps to a few names of its own, which is what makes real source compress. */
export function goSource(bytes: number): string {
  const names = times(12 + Math.round(Math.sqrt(bytes) / 5), () => word() + capital(word()));
  const name = () => pick(names);
  const statements = [
    () => `\t${name()}, err := r.${name()}(ctx, ${name()})\n\tif err != nil {\n\t\treturn nil, err\n\t}\n`,
    () => `\tfor _, item := range ${name()}.Items {\n\t\t${name()} = append(${name()}, item.${name()})\n\t}\n`,
    () =>
      `\tif len(${name()}) > ${below(500)} {\n\t\treturn nil, fmt.Errorf("invalid ${word()}: %v", ${name()})\n\t}\n`,
    () => `\tout.${name()} = in.${name()}\n`,
    () => `\t// ${sentence()}\n`,
  ];
  let text = "";
  while (text.length < bytes) {
    const body = times(1 + below(8), () => pick(statements)()).join("");
    text += `func (r *Reconciler) ${name()}(ctx context.Context) (*Result, error) {\n${body}\treturn out, nil\n}\n\n`;
  }
  return text;
}

function filled(start: string, bytes: number, more: (index: number) => string): string {
  let text = start;
  for (let index = 0; text.length < bytes; index++) text += more(index);
  return text;
}

const configMap = (bytes: number) =>
  filled(
    `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${word()}-${below(1e6)}\ndata:\n`,
    bytes,
    (index) => `  ${word()}-${index}: ${sentence()}\n`,
  );
const prose = (bytes: number) => filled(`# ${sentence()}\n\n`, bytes, () => `${capital(sentence())}.\n`);
const picture = (bytes: number) => Buffer.from(Uint8Array.from({ length: bytes }, () => below(256)));

/** In the block style that `controller-gen` writes. */
const crd = (index: number) =>
  filled(
    `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widget${index}s.example.org
spec:
  group: example.org
  names: { kind: Widget${index}, plural: widget${index}s }
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
`,
    30_000,
    (field) => `          ${word()}${field}:\n            description: ${sentence()}\n            type: string\n`,
  );

export const role = (name: string, resources: string): string => `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ${name}
rules:
- apiGroups: [""]
  resources: [${resources}]
  verbs: [get]
`;

export const chartValues = (hostNetwork: boolean): string =>
  `image: example.org/operator\nhostNetwork: ${hostNetwork}\n`;

function manifests(): Files {
  const crds = times(8, crd);
  const bases = Object.fromEntries(crds.map((text, index) => [`config/crd/bases/widget${index}.yaml`, text]));
  return {
    ...bases,
    ...Object.fromEntries(crds.map((text, index) => [`${CHART}/crds/widget${index}.yaml`, text])),
    ...Object.fromEntries(times(15, (index) => [`${CHART}/templates/settings${index}.yaml`, configMap(1000)])),
    ...Object.fromEntries(times(60, (index) => [`examples/rbac/user${index}.yaml`, role(`user${index}`, "pods")])),
    "config/crd/kustomization.yaml": `resources: [${crds.map((_, index) => `bases/widget${index}.yaml`)}]\n`,
    "config/rbac/role.yaml": role("manager", "pods"),
    "config/rbac/kustomization.yaml": "resources: [role.yaml]\n",
    "config/default/kustomization.yaml": "namePrefix: operator-\nresources: [../crd, ../rbac]\n",
    [`${CHART}/Chart.yaml`]: "apiVersion: v2\nname: operator\nversion: 1.0.0\n",
    [`${CHART}/values.yaml`]: chartValues(false),
    [`${CHART}/templates/role.yaml`]: role("{{ .Release.Name }}-manager", "pods"),
    [`${CHART}/templates/deployment.yaml`]: `apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-manager
spec:
  template:
    spec:
      hostNetwork: {{ .Values.hostNetwork }}
      containers: [{ name: manager, image: {{ .Values.image }} }]
`,
  };
}

const AREAS = [
  { share: 0.66, folder: () => `vendor/example.org/${word()}/${word()}`, ending: "go", make: goSource },
  { share: 0.17, folder: () => `internal/${word()}`, ending: "go", make: goSource },
  { share: 0.13, folder: () => `test/e2e/${word()}`, ending: "yaml", make: configMap },
  { share: 0.03, folder: () => "docs", ending: "md", make: prose },
  { share: 0.01, folder: () => "docs/images", ending: "png", make: picture },
];

/** Log-normal: most files have a few kilobytes, and a few have hundreds. */
const weight = () => Math.exp(1.3 * Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random()));

export function* firstFiles(): Generator<[path: string, content: string | Buffer]> {
  const fixed = Object.entries(manifests());
  yield* fixed;
  const weights = times(FILES - fixed.length, weight);
  const bytesPerWeight = BYTES / weights.reduce((sum, each) => sum + each);
  for (const { share, folder, ending, make } of AREAS) {
    let parent = "";
    for (const [index, each] of weights.splice(0, Math.ceil(share * (FILES - fixed.length))).entries()) {
      if (index === 0 || below(10) === 0) parent = `${folder()}/${word()}`;
      yield [`${parent}/${word()}_${index}.${ending}`, make(Math.round(each * bytesPerWeight))];
    }
  }
}
