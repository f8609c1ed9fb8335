import { useMay } from "../api/queries";
import { useOffer } from "../ask/protocols";
import { BatchList, useUploads } from "../batch/BatchList";
import { NewBatch } from "../batch/NewBatch";
import { token, useKept } from "../kept";
import { useWords } from "../text";
import { useTitle } from "../ui/hooks";
import { Pending, Section } from "../ui/parts";

export function Batches() {
  const { t } = useWords();
  const [key, offer, may] = [useKept(token), useOffer(), useMay("write")];
  const uploads = useUploads().data?.uploads;
  useTitle(t("batches"));
  return (
    <div className="mx-auto max-w-3xl space-y-6">
      <div className="space-y-1">
        <h1 className="title">{t("batchTitle")}</h1>
        <p className="text-sm text-soft">{t("batchMeans")}</p>
      </div>
      {may && (offer.data ? <NewBatch key={key} offer={offer.data} /> : <Pending query={offer} />)}
      <Section title={t("batches")}>
        {uploads?.length === 0 && <p className="text-sm text-soft">{t("nothingYet")}</p>}
        <BatchList uploads={uploads ?? []} />
      </Section>
    </div>
  );
}
