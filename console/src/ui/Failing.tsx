import { useHealth, useModelName } from "../api/queries";
import { useWords } from "../text";
import { Notice } from "./parts";

/** Warns, before anything is paid, of those among `models` whose latest call failed. */
export function Failing({ models }: { models: string[] }) {
  const { t, named } = useWords();
  const modelName = useModelName();
  const failing = (useHealth().data?.providers ?? [])
    .flatMap((provider) => Object.entries(provider.failing))
    .filter(([model]) => models.includes(model))
    .map(([model, cause]) => `${modelName(model)} (${named("cause", cause, t("cause.rejected"))})`);
  return failing.length > 0 && <Notice tone="warn">{t("latestFailed", { models: failing.join(", ") })}</Notice>;
}
