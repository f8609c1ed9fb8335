import { useCalibrations, useModels } from "../api/queries";
import { useWords } from "../text";
import { NumberField } from "../ui/NumberField";
import { Field, Tick } from "../ui/parts";
import { type Change, type Form, mayOpenTheWeb } from "./form";
import { ModelPicker } from "./ModelPicker";

type Typed = { [Name in keyof Form]: string extends Form[Name] ? Name : never }[keyof Form];

interface Props {
  question: string;
  form: Form;
  change: Change;
  forcedPrivate?: boolean;
}

export function Options({ question, form, change, forcedPrivate }: Props) {
  const { t, named } = useWords();
  const ready = useModels().data?.models.filter((model) => model.ready) ?? [];
  const grading = form.protocol === "hypothesis";
  const polling = form.protocol === "poll";
  const calibrations = useCalibrations().data?.calibrations.filter(({ protocol }) => protocol === form.protocol) ?? [];
  const bound = (name: Typed, id: string) => ({
    id,
    className: "input",
    value: form[name],
    onChange: (event: { target: { value: string } }) => change({ [name]: event.target.value }),
  });
  const select = (name: Typed, label: string, options: [value: string, text: string][]) => (
    <Field label={label}>
      {(id) => (
        <select {...bound(name, id)}>
          <option value="">{t("automatic")}</option>
          {options.map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
  const oneOf = (name: "mode" | "level" | "length" | "effort", values: string[]) =>
    select(
      name,
      t(name),
      values.map((value) => [value, named(name, value)]),
    );
  const number = (name: "rounds" | "passes" | "minProbability" | "budget") => (
    <NumberField {...bound(name, name)} label={t(name)} placeholder={t("automatic")} />
  );

  return (
    <div className="card space-y-5">
      <ModelPicker form={form} change={change} />
      {grading && (
        <fieldset className="flex flex-wrap gap-x-5 gap-y-2">
          <legend className="mb-2 text-sm font-medium">{t("judges")}</legend>
          {ready.map(({ id, display_name }) => (
            <Tick
              key={id}
              label={display_name}
              value={form.judges.includes(id)}
              onChange={(on) =>
                change({ judges: on ? [...form.judges, id] : form.judges.filter((other) => other !== id) })
              }
            />
          ))}
        </fieldset>
      )}
      <div className="grid gap-4 sm:grid-cols-3">
        {!grading &&
          (!polling || form.escalate) &&
          select(
            "judge",
            named("judge", form.protocol),
            ready.map((model) => [model.id, model.display_name]),
          )}
        {form.protocol === "debate" && oneOf("mode", ["parallel", "standard", "blitz"])}
        {(form.protocol === "debate" || grading || (polling && form.escalate)) && number("rounds")}
        {form.protocol === "council" && oneOf("level", ["trivial", "standard", "complex"])}
        {form.protocol === "research" && number("passes")}
        {calibrations.length > 0 &&
          select(
            "calibration",
            t("calibration"),
            calibrations.map(({ name }) => [name, name]),
          )}
        {polling && calibrations.length > 0 && number("minProbability")}
        {oneOf("length", ["short", "normal", "long"])}
        {oneOf("effort", ["none", "low", "medium", "high", "max"])}
        {number("budget")}
      </div>
      <div className="grid gap-4 sm:grid-cols-2">
        {!grading && <Field label={t("choices")}>{(id) => <textarea {...bound("choices", id)} rows={2} />}</Field>}
        <Field label={t("instructions")}>{(id) => <textarea {...bound("instructions", id)} rows={2} />}</Field>
      </div>
      <div className="space-y-2">
        {polling && <Tick label={t("escalate")} value={form.escalate} onChange={(on) => change({ escalate: on })} />}
        <Tick
          label={t("private")}
          value={form.private}
          onChange={(on) => change({ private: on || Boolean(forcedPrivate) })}
        />
        <Tick label={t("noTools")} value={form.noTools} onChange={(on) => change({ noTools: on })} />
        {mayOpenTheWeb(question, form) && (
          <Tick label={t("web")} value={form.web} onChange={(on) => change({ web: on })} />
        )}
        {form.protocol === "debate" && (
          <Tick label={t("askUser")} value={form.askUser} onChange={(on) => change({ askUser: on })} />
        )}
      </div>
    </div>
  );
}
