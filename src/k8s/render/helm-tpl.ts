// Text that a chart runs through `tpl` is known only while Helm renders, so its calls are redirected on request. Pure.

/** One action, with the strings and comments in it that may hold braces. */
const ACTION = /\{\{(?:- )?\/\*[\s\S]*?\*\/(?: -)?\}\}|\{\{(?:"(?:\\.|[^"\\])*"|`[^`]*`|[^"`])*?\}\}/;
const ASKING = /[\s({|](?:lookup|tpl)\s|\.APIVersions\.Has/;
const UNREDIRECTED = /slipway-action:([A-Za-z\d+/=]+):/;

const pattern = ({ source }: RegExp) => JSON.stringify(source);
const base64 = (text: string) => Buffer.from(text).toString("base64");

/** Stands in for `tpl`. An action that may ask about the cluster, and isn't in `redirected` yet, ends the rendering. */
export function tplTemplate(redirected: Map<string, string>): string {
  const pairs = [...redirected].flat().map((text) => `"${base64(text)}"`);
  return `{{- define "slipway.tpl" -}}
{{- $redirected := dict ${pairs.join(" ")} -}}
{{- $between := regexSplit ${pattern(ACTION)} (index . 0) -1 -}}
{{- $text := first $between -}}
{{- range $index, $action := regexFindAll ${pattern(ACTION)} (index . 0) -1 -}}
{{- if regexMatch ${pattern(ASKING)} $action -}}
{{- $key := b64enc $action -}}
{{- $action = get $redirected $key | required (printf "slipway-action:%s:" $key) | b64dec -}}
{{- end -}}
{{- $text = print $text $action (index $between (add1 $index)) -}}
{{- end -}}
{{- tpl $text (index . 1) -}}
{{- end -}}
`;
}

/** The action that Helm's error asks to have redirected, if that is why it failed. */
export function actionIn(error: string): string | undefined {
  const [, key] = UNREDIRECTED.exec(error) ?? [];
  return key && Buffer.from(key, "base64").toString();
}
