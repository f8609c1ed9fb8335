import { useMutation } from "@tanstack/react-query";
import { useRef } from "react";

import { useWords } from "../text";
import { Field } from "./parts";

/** A token or a link, which the server gives only once. */
export function Secret({ label, value }: { label: string; value: string }) {
  const { t } = useWords();
  const field = useRef<HTMLInputElement>(null);
  // A page served over plain HTTP has no clipboard. The text is then left selected.
  const copy = useMutation({
    mutationFn: async () => {
      field.current?.select();
      await navigator.clipboard.writeText(value);
    },
  });
  return (
    <div role="status" className="flex items-end gap-2 rounded-lg bg-well p-3">
      <div className="min-w-0 grow">
        <Field label={label}>
          {(id) => <input id={id} ref={field} readOnly value={value} className="input font-mono" />}
        </Field>
      </div>
      <button type="button" className="button" onClick={() => copy.mutate()}>
        {t(copy.isSuccess ? "copied" : "copy")}
      </button>
    </div>
  );
}
