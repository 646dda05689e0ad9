import { type Activity, nodeId } from "../model.ts";
import { link, ok, pageSize, repoRoute, wanted } from "../route.ts";
import { need } from "../rules/access.ts";
import { userView } from "../views/accounts.ts";

const activityView = ({ type, actor, ...rest }: Activity) => ({
  ...rest,
  node_id: nodeId("PSH", rest.id),
  activity_type: type,
  actor: userView(actor),
});

export const activityRoutes = [
  repoRoute("GET /activity", need("read", "contents:read"), (call) => {
    const all = call.repo.activity.filter(
      ({ ref, type, actor }) =>
        wanted(call, "ref", ref, ref.replace("refs/heads/", "")) &&
        wanted(call, "activity_type", type) &&
        wanted(call, "actor", actor.login),
    );
    if (call.query("direction") !== "asc") all.reverse();
    const rest = all.slice(all.findIndex(({ id }) => id === Number(call.query("after"))) + 1);
    const page = rest.slice(0, pageSize(call));
    const last = rest.length > page.length ? page.at(-1) : undefined;
    return { ...ok(page.map(activityView)), headers: last && { link: link(call, "next", "after", last.id) } };
  }),
];
