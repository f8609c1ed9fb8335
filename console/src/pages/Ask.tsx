import { useMay, useModels } from "../api/queries";
import { Composer } from "../ask/Composer";
import { useWords } from "../text";
import { useTitle } from "../ui/hooks";
import { Notice } from "../ui/parts";

export function Ask() {
  const { t } = useWords();
  const models = useModels().data?.models;
  useTitle(t("ask"));
  return (
    <div className="mx-auto max-w-3xl space-y-5 sm:pt-10">
      <h1 className="title sm:text-3xl">{t("askTitle")}</h1>
      {models && !models.some((model) => model.ready) && (
        <Notice tone="warn">
          {t("noModel", {
            keys: [...new Set(models.map((model) => model.needs))].filter((name) => name?.endsWith("KEY")).join(", "),
          })}{" "}
          <code>hemicycle models pull</code>
        </Notice>
      )}
      {useMay("write") ? <Composer /> : <Notice tone="warn">{t("readOnly")}</Notice>}
    </div>
  );
}
