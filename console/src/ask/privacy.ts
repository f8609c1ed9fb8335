import type { Model } from "../api/types";
import type { Form } from "./form";

export const qualifies = (model: Model) => model.residency !== "cloud";

interface Named {
  panels: Record<string, { models: string[]; judge: string[] }>;
  calibrations: { name: string; models: string[] }[];
}

/** What must change for the form to be private. Where nothing that qualifies was chosen, the server chooses. */
export function madePrivate(form: Form, ready: Model[], { panels, calibrations }: Named): Partial<Form> {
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
