import { useCalibrations, useModels } from "../api/queries";
import type { Model } from "../api/types";
import { useWords } from "../text";
import { Tick } from "../ui/parts";
import type { Change, Form } from "./form";

export const qualifies = (model: Model) => model.residency !== "cloud";

interface Named {
  panels: Record<string, { models: string[]; judge: string[] }>;
  calibrations: { name: string; models: string[] }[];
}

/** What must change for the form to be private. Where nothing that qualifies was chosen, the server chooses. */
function madePrivate(form: Form, ready: Model[], { panels, calibrations }: Named): Partial<Form> {
  const allowed = ready.filter(qualifies).map(({ id }) => id);
  const fits = (id: string) => allowed.includes(id);
  const kept = form.models.filter(fits);
  const models = [...kept, ...allowed.filter((id) => !kept.includes(id))].slice(0, form.models.length);
  const panel = panels[form.panel];
  return {
    private: true,
    models: models.length < Math.min(2, form.models.length) ? [] : models,
    judges: form.judges.filter(fits),
    judge: fits(form.judge) ? form.judge : "",
    panel: panel && [...panel.models, ...panel.judge].every(fits) ? form.panel : "",
    calibration: calibrations.find(({ name }) => name === form.calibration)?.models.every(fits) ? form.calibration : "",
  };
}

/** The follow-up of a private debate is `forced` to be private too. */
export function PrivateTick({ form, change, forced = false }: { form: Form; change: Change; forced?: boolean }) {
  const { models = [], panels = {} } = useModels().data ?? {};
  const calibrations = useCalibrations().data?.calibrations ?? [];
  const ready = models.filter((model) => model.ready);
  return (
    <Tick
      label={useWords().t("isPrivate")}
      value={form.private}
      onChange={(on) => change(on ? madePrivate(form, ready, { panels, calibrations }) : { private: forced })}
    />
  );
}

export function PrivateNote() {
  const { t } = useWords();
  const able = useModels().data?.models.filter((model) => model.ready && qualifies(model));
  if (!able) return null;
  const names = able.map((model) => model.display_name).join(", ");
  return <p className="px-1 text-sm text-soft">{able.length ? t("qualify", { names }) : t("noneQualify")}</p>;
}
