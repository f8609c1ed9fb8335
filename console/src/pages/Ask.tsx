import { useMay } from "../api/queries";
import { Composer } from "../ask/Composer";
import { useWords } from "../text";
import { useTitle } from "../ui/hooks";
import { Notice } from "../ui/parts";

export function Ask() {
  const { t } = useWords();
  useTitle(t("ask"));
  return (
    <div className="mx-auto max-w-3xl space-y-5 sm:pt-10">
      <h1 className="title sm:text-3xl">{t("askTitle")}</h1>
      {useMay("write") ? <Composer /> : <Notice tone="warn">{t("readOnly")}</Notice>}
    </div>
  );
}
