import { Document, isScalar, visit } from "yaml";
import type { Keys } from "./plan/compact.ts";

const LONGEST_ON_ONE_LINE = 120;
/** A job, a fragment or a profile, and what is above them, always takes a line a key. */
const OPEN_DEPTH = 5;

/** YAML for people: a short list or mapping inside an entry takes one line. */
export function asYaml(keys: Keys, comment: string): string {
  const document = new Document(keys, { aliasDuplicateObjects: false });
  document.commentBefore = ` ${comment}`;
  const isShort = (node: { toJSON(): unknown }) => {
    const json = JSON.stringify(node.toJSON());
    return json.length <= LONGEST_ON_ONE_LINE && !json.includes("\\n");
  };
  visit(document, {
    Seq(_, node) {
      node.flow = node.items.every(isScalar) && isShort(node);
    },
    Map(_, node, path) {
      node.flow = path.length > OPEN_DEPTH && isShort(node);
    },
  });
  return document.toString({ lineWidth: 0, flowCollectionPadding: false, indentSeq: false });
}
