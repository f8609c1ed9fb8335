import { useEffect } from "react";

import { cache } from "../api/queries";
import { outage, useKept } from "../kept";
import { useWords } from "../text";
import { Notice } from "./parts";

const RETRY_MS = 2000;

/** Says on every page that the server is away, and fetches everything again when it is back. */
export function Outage() {
  const { t } = useWords();
  const down = useKept(outage) !== null;
  useEffect(() => {
    if (!down) return;
    const timer = setInterval(() => {
      void fetch("/health").then((reply) => reply.ok && outage.set(null), Boolean);
    }, RETRY_MS);
    return () => {
      clearInterval(timer);
      void cache.invalidateQueries();
    };
  }, [down]);
  if (!down) return null;
  return (
    <div className="mb-5">
      <Notice tone="warn">{t("reconnecting")}</Notice>
    </div>
  );
}
