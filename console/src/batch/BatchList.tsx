import { Link } from "wouter";

import { useApi, useIdentity } from "../api/queries";
import type { Reply } from "../api/types";
import { useWords } from "../text";
import { shortened } from "../ui/hooks";
import { Badge, Meter } from "../ui/parts";

export type Upload = Reply<"Upload">;

export const useUploads = () => useApi<Reply<"UploadList">>("/uploads", { every: 3000 });

export const isUnderWay = ({ status }: Upload) => status === "running" || status === "stopping";

export function BatchStatus({ upload }: { upload: Upload }) {
  const tone = isUnderWay(upload) ? "accent" : upload.answered < upload.rows ? "warn" : "plain";
  const status = upload.status === "finished" && upload.trial ? "tried" : upload.status;
  return <Badge tone={tone}>{useWords().named("batch", status)}</Badge>;
}

export function BatchList({ uploads }: { uploads: Upload[] }) {
  const { t, date, dollars } = useWords();
  const me = useIdentity().data?.client_name;
  return uploads.map((upload) => {
    const { id, name, question, rows, answered, needs_review: doubtful, owner } = upload;
    const facts = [
      t("rowsAnswered", { done: answered, count: rows }),
      doubtful > 0 && t("toCheck", { count: doubtful }),
      upload.cost_usd === null ? t("priceUnknown") : dollars(upload.cost_usd),
      date(upload.created_at),
      owner !== me && owner,
    ];
    return (
      <Link key={id} href={`/batches/${id}`} className="card block space-y-1.5 py-3 hover:border-edge">
        <p dir="auto">
          <strong className="font-semibold">{name}</strong> {shortened(question, 120)}
        </p>
        {isUnderWay(upload) && <Meter share={answered / rows} />}
        <p className="text-xs text-soft">
          <BatchStatus upload={upload} /> {facts.filter(Boolean).join(" · ")}
        </p>
      </Link>
    );
  });
}
