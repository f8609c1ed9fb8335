import { cache, useApi, useMay, useModelName } from "../api/queries";
import { BatchStatus, isUnderWay, type Upload } from "../batch/BatchList";
import { Warnings } from "../batch/BatchPrice";
import { DeleteBatch, GoOn, StopBatch } from "../batch/Controls";
import { Rows } from "../batch/Rows";
import { useWords } from "../text";
import { Downloads } from "../ui/Downloads";
import { shortened, useTitle } from "../ui/hooks";
import { Figures, Meter, Notice, Pending } from "../ui/parts";

const FORMATS = { xlsx: "Excel", csv: "CSV", jsonl: "JSON Lines" };

export function BatchPage({ id }: { id: string }) {
  const { t, date } = useWords();
  const path = `/uploads/${encodeURIComponent(id)}`;
  const known = cache.getQueryData<Upload>([path]);
  const query = useApi<Upload>(path, { every: known && !isUnderWay(known) ? 15_000 : 1500 });
  const [upload, may, modelName] = [query.data, useMay("write"), useModelName()];
  useTitle(upload?.name ?? t("batches"));
  if (!upload) return <Pending query={query} />;
  const running = isUnderWay(upload);
  const files = Object.entries(FORMATS).map(([format, label]) => ({
    label,
    path: `${path}/export?format=${format}`,
    name: `${upload.name.replace(/\.\w+$/, "")}-${t("answersSuffix")}.${format}`,
  }));
  return (
    <div className="space-y-5">
      <div className="space-y-2">
        <h1 className="title">{upload.name}</h1>
        <p dir="auto" className="whitespace-pre-wrap">
          {shortened(upload.question, 1000)}
        </p>
        <div className="flex flex-wrap items-center gap-x-3 gap-y-2 text-sm text-soft">
          <span role="status">
            <BatchStatus upload={upload} />
          </span>
          <p>{[upload.models.map(modelName).join(", "), date(upload.created_at)].join(" · ")}</p>
          <div className="flex flex-wrap items-center gap-2 text-ink sm:ml-auto">
            <Downloads label={t("export")} files={files} />
            {may && (running ? <StopBatch upload={upload} /> : <DeleteBatch upload={upload} />)}
          </div>
        </div>
      </div>
      {running && (
        <div className="space-y-1.5">
          <Meter share={(upload.answered + upload.failed) / (upload.trial ?? upload.rows)} />
          <p className="text-xs text-soft">{t("goesOnAlone")}</p>
        </div>
      )}
      <Progress upload={upload} />
      {upload.outage && !upload.stopped.includes(upload.outage) && <Notice tone="warn">{upload.outage}</Notice>}
      {!running && upload.stopped && <Notice tone="warn">{upload.stopped}</Notice>}
      {may && !running && upload.answered < upload.rows && <GoOn upload={upload} />}
      <Warnings warnings={upload.warnings} />
      <Rows upload={upload} />
    </div>
  );
}

function Progress({ upload }: { upload: Upload }) {
  const { t, number, dollars } = useWords();
  return (
    <Figures
      figures={[
        [t("answered"), number(upload.answered), t("ofRows", { count: upload.rows })],
        [t("needReview"), number(upload.needs_review), t("needReviewMeans")],
        [t("failedRows"), number(upload.failed)],
        [t("cost"), dollars(upload.cost_usd), upload.budget ? t("ofBudget", { amount: dollars(upload.budget) }) : ""],
      ]}
    />
  );
}
