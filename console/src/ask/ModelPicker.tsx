import { useHealth, useModels } from "../api/queries";
import type { Model } from "../api/types";
import { useWords } from "../text";
import { HealthBadge } from "../ui/HealthBadge";
import { Folded, Pending } from "../ui/parts";
import type { Change, Form } from "./form";

const PERSONAS = ["pragmatist", "devils-advocate", "risk-analyst", "technical-expert", "innovator"];

interface Props {
  /** Whether the protocol gives personas to its seats. */
  personas: boolean;
  form: Form;
  change: Change;
}

export function ModelPicker({ personas, form, change }: Props) {
  const { t, named } = useWords();
  const query = useModels();
  if (!query.data) return <Pending query={query} />;
  const { models } = query.data;
  const unready = models.filter((model) => !model.ready);
  return (
    <fieldset className="min-w-0 space-y-2">
      <legend className="text-sm font-medium">
        {t("models")}{" "}
        <span className="font-normal text-soft">
          · {form.models.length ? t("modelsChosen", { count: form.models.length }) : t("modelsHint")}
        </span>
      </legend>
      <div className="grid items-start gap-2 sm:grid-cols-2">
        {models
          .filter((model) => model.ready)
          .map((model) => (
            <Choice key={model.id} model={model} personas={personas} form={form} change={change} />
          ))}
      </div>
      {/* The server knows a built-in persona by its name in either language. */}
      <datalist id="personas">
        {PERSONAS.map((persona) => (
          <option key={persona} value={named("persona", persona)} />
        ))}
      </datalist>
      {unready.length > 0 && (
        <Folded title={t("notReady", { count: unready.length })}>
          <ul className="grid gap-1 text-sm sm:grid-cols-2">
            {unready.map(({ id, display_name, needs }) => (
              <li key={id}>
                {display_name}{" "}
                <span className="text-soft">
                  · {needs === "download" ? t("needsDownload") : t("needs", { what: needs ?? "" })}
                </span>
              </li>
            ))}
          </ul>
        </Folded>
      )}
    </fieldset>
  );
}

function Choice({ model, personas, form, change }: Props & { model: Model }) {
  const { t, named, dollars } = useWords();
  const health = useHealth().data?.providers.find((provider) => provider.models.includes(model.id));
  const chosen = form.models.includes(model.id);
  const { price } = model;
  const cost = price
    ? t(price.input + price.output ? "perMillion" : "free", {
        input: dollars(price.input),
        output: dollars(price.output),
      })
    : t("priceUnknown");
  return (
    <div className={`space-y-2 rounded-lg border p-2.5 text-sm ${chosen ? "border-accent" : "border-line"}`}>
      <label className="flex cursor-pointer gap-2">
        <input
          type="checkbox"
          className="mt-0.5 size-4 shrink-0"
          checked={chosen}
          disabled={!chosen && form.private && model.residency === "cloud"}
          onChange={() =>
            change({ models: chosen ? form.models.filter((id) => id !== model.id) : [...form.models, model.id] })
          }
        />
        <span className="min-w-0 grow">
          <span className="flex flex-wrap items-center justify-between gap-x-2 font-medium">
            {model.display_name} {health && <HealthBadge health={health} model={model.id} />}
          </span>
          <span className="block text-xs text-soft">
            {model.maker} · {named("residency", model.residency)}
            <br />
            {cost}
          </span>
        </span>
      </label>
      {chosen && personas && (
        <input
          className="input"
          list="personas"
          aria-label={t("personaOf", { name: model.display_name })}
          placeholder={t("personaHint")}
          value={form.persona[model.id] ?? ""}
          onChange={(event) => change({ persona: { ...form.persona, [model.id]: event.target.value } })}
        />
      )}
    </div>
  );
}
