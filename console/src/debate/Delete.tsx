import { debatePath, useApi, useMay } from "../api/queries";
import type { Reply } from "../api/types";
import { useWords } from "../text";
import { DeleteButton } from "../ui/DeleteButton";
import { GoesAndStays } from "../ui/dialogs";
import { shortened } from "../ui/hooks";
import { Pending } from "../ui/parts";
import { useFollowUps } from "./FollowUps";

export function Delete({ id, question, onDone }: { id: string; question: string; onDone: () => void }) {
  const { t } = useWords();
  if (!useMay("write")) return null;
  return (
    <DeleteButton path={debatePath(id)} name={shortened(question, 60)} onDone={onDone}>
      <p dir="auto">{t("deleteSure", { name: shortened(question, 100) })}</p>
      <Consequences id={id} />
    </DeleteButton>
  );
}

function Consequences({ id }: { id: string }) {
  const { t } = useWords();
  const query = useApi<Reply<"Found">>(debatePath(id));
  const links = useApi<Reply<"LinkList">>(`${debatePath(id)}/links`).data?.links.length ?? 0;
  const followUps = useFollowUps(id).data?.total ?? 0;
  if (!query.data) return <Pending query={query} />;
  const { sources, parent_id: parent, batch } = query.data.debate;
  const files = sources.filter(({ kind }) => kind === "attachment").map(({ title }) => title);
  return (
    <GoesAndStays
      goes={[
        t("goes.debate"),
        files.length > 0 && t("goes.files", { names: shortened(files.join(", "), 160) }),
        links > 0 && t("goes.links", { count: links }),
      ]}
      stays={[
        followUps > 0 && t(files.length ? "stays.followUpsAndFiles" : "stays.followUps", { count: followUps }),
        parent !== null && t("stays.parent"),
        batch !== null && t("stays.row"),
        t("stays.cost"),
        sources.some(({ kind }) => ["search_result", "page", "law"].includes(kind)) && t("stays.searches"),
        t("stays.elsewhere"),
      ]}
    />
  );
}
