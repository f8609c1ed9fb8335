import { useCalibrations, useModels } from "../api/queries";
import { useWords } from "../text";
import { NumberField } from "../ui/NumberField";
import { Field, Tick } from "../ui/parts";
import { type Change, type Form, isJudged, mayAsk, mayOpenTheWeb } from "./form";
import { ModelPicker } from "./ModelPicker";
import { qualifies } from "./Private";
import { type Offer, ownOptions, protocolIn, takes } from "./protocols";

type Typed = { [Name in keyof Form]: string extends Form[Name] ? Name : never }[keyof Form];

interface Props {
  offer: Offer;
  question: string;
  form: Form;
  change: Change;
  /** A batch has its own field for the allowed answers. */
  forABatch?: boolean;
}

export function Options({ offer, question, form, change, forABatch }: Props) {
  const { t, named } = useWords();
  const { models = [], panels: allPanels = {} } = useModels().data ?? {};
  const ready = models.filter((model) => model.ready && (!form.private || qualifies(model)));
  const panels = Object.entries(allPanels);
  const has = (option: string) => takes(offer, form.protocol, option);
  const grading = protocolIn(offer, form.protocol)?.hears_every_judge;
  const judged = isJudged(offer, form);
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
  const number = (name: "rounds" | "passes" | "minProbability" | "tolerance" | "budget") => (
    <NumberField {...bound(name, name)} label={t(name)} placeholder={t("automatic")} />
  );

  return (
    <div className="card space-y-5">
      {panels.length > 0 &&
        !form.models.length &&
        select(
          "panel",
          t("namedPanel"),
          panels.map(([name, { models }]) => [name, `${name} (${models.join(", ")})`]),
        )}
      <ModelPicker personas={has("persona")} form={form} change={change} />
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
          judged &&
          select(
            "judge",
            named("judge", form.protocol, t("judge.debate")),
            ready.map((model) => [model.id, model.display_name]),
          )}
        {has("mode") && oneOf("mode", ["parallel", "standard", "blitz"])}
        {has("rounds") && judged && number("rounds")}
        {has("level") && oneOf("level", ["trivial", "standard", "complex"])}
        {has("passes") && number("passes")}
        {calibrations.length > 0 &&
          select(
            "calibration",
            t("calibration"),
            calibrations.map(({ name }) => [name, name]),
          )}
        {has("min_probability") && calibrations.length > 0 && number("minProbability")}
        {oneOf("length", ["short", "normal", "long"])}
        {oneOf("effort", ["none", "low", "medium", "high", "max"])}
        {number("budget")}
        {ownOptions(offer, form.protocol).map(({ name, help, type, choices }) => (
          <Field key={name} label={named("option", name, help || name)}>
            {(id) => {
              const values = type === "boolean" ? ["true", "false"] : choices;
              const onChange = (event: { target: { value: string } }) =>
                change({ own: { ...form.own, [name]: event.target.value } });
              const shared = { id, className: "input", value: form.own[name] ?? "", onChange };
              if (!values.length) return <input {...shared} placeholder={t("automatic")} />;
              return (
                <select {...shared}>
                  <option value="">{t("automatic")}</option>
                  {values.map((value) => (
                    <option key={value} value={value}>
                      {type === "boolean" ? named("answer", value) : value}
                    </option>
                  ))}
                </select>
              );
            }}
          </Field>
        ))}
      </div>
      <div className="grid gap-4 sm:grid-cols-2">
        {has("choices") && !forABatch && (
          <Field label={t("choices")}>{(id) => <textarea {...bound("choices", id)} rows={2} />}</Field>
        )}
        {has("schema") && (
          <Field label={t("schema")}>{(id) => <textarea {...bound("schema", id)} rows={2} spellCheck={false} />}</Field>
        )}
        {has("tolerance") && form.schema.trim() && number("tolerance")}
        <Field label={t("instructions")}>{(id) => <textarea {...bound("instructions", id)} rows={2} />}</Field>
      </div>
      <div className="space-y-2">
        {has("ask_all") && <Tick label={t("askAll")} value={form.askAll} onChange={(on) => change({ askAll: on })} />}
        {has("escalate") && (
          <Tick label={t("escalate")} value={form.escalate} onChange={(on) => change({ escalate: on })} />
        )}
        <Tick label={t("noTools")} value={form.noTools} onChange={(on) => change({ noTools: on })} />
        {mayOpenTheWeb(offer, question, form) && (
          <Tick label={t("web")} value={form.web} onChange={(on) => change({ web: on })} />
        )}
        {mayAsk(offer, form) && (
          <Tick label={t("askUser")} value={form.askUser} onChange={(on) => change({ askUser: on })} />
        )}
      </div>
    </div>
  );
}
