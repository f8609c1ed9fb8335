// A number as people type it. The browser's own field drops a comma, so that 1,50 becomes 150.
import type { ComponentProps } from "react";

import { useWords } from "../text";
import { Field } from "./parts";

/** Undefined for a blank, and NaN for what cannot be read. "1,500" is not guessed at. */
export function numberOf(typed: string) {
  const bare = typed.trim().replace(/^\$\s*|\s*\$$/, "");
  if (!typed.trim()) return undefined;
  return /^(\d+([.,]\d*)?|[.,]\d+)$/.test(bare) && !/^[1-9]\d{0,2},\d{3}$/.test(bare)
    ? Number(bare.replace(",", "."))
    : NaN;
}

/** Its form is not sent while it cannot be read. */
export function NumberField({ label, ...input }: { label: string } & ComponentProps<"input">) {
  const { t } = useWords();
  return (
    <Field label={label}>
      {(id) => (
        <input
          {...input}
          id={id}
          className="input"
          inputMode="decimal"
          autoComplete="off"
          onInput={({ currentTarget: field }) =>
            field.setCustomValidity(Number.isNaN(numberOf(field.value)) ? t("notANumber", { name: label }) : "")
          }
        />
      )}
    </Field>
  );
}
