import type { DocumentNode, FieldNode, SelectionSetNode } from "graphql";

/**
 * GitHub's price for a query: the requests that its connections would take if every page were full, divided by 100
 * and rounded, but at least 1. A field that a directive leaves out is charged for too.
 */
export function pointsOf({ definitions }: DocumentNode, variables: Record<string, unknown>): number {
  const sizeOf = (field: FieldNode): number | undefined => {
    const value = field.arguments?.find(({ name }) => name.value === "first" || name.value === "last")?.value;
    if (value?.kind === "Variable") return Number(variables[value.name.value]);
    return value?.kind === "IntValue" ? Number(value.value) : undefined;
  };
  const fragment = (name: string) =>
    definitions.flatMap((each) => (each.kind === "FragmentDefinition" && each.name.value === name ? each : []))[0];

  const requestsOf = (set: SelectionSetNode | undefined, parents: number): number =>
    (set?.selections ?? []).reduce((sum, selection) => {
      if (selection.kind === "FragmentSpread")
        return sum + requestsOf(fragment(selection.name.value)?.selectionSet, parents);
      const size = selection.kind === "Field" ? sizeOf(selection) : undefined;
      return sum + (size === undefined ? 0 : parents) + requestsOf(selection.selectionSet, parents * (size ?? 1));
    }, 0);

  const [operation] = definitions.flatMap((each) => (each.kind === "OperationDefinition" ? each : []));
  return Math.max(1, Math.round(requestsOf(operation?.selectionSet, 1) / 100));
}
