import { useMutation } from "@tanstack/react-query";
import { Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";

import { api } from "../api/http";
import { useWords } from "../text";
import { Confirm } from "./dialogs";
import { Problem } from "./parts";

interface Props {
  path: string;
  name: string;
  onDone: () => void;
  /** What the dialog says before the user confirms. */
  children: ReactNode;
}

export function DeleteButton({ path, name, onDone, children }: Props) {
  const { t } = useWords();
  const [asking, setAsking] = useState(false);
  const remove = useMutation({ mutationFn: () => api(path, { method: "DELETE" }), onSuccess: onDone });
  return (
    <>
      <button
        className="button quiet"
        aria-label={t("deleteOne", { name })}
        title={t("delete")}
        disabled={remove.isPending}
        onClick={() => setAsking(true)}
      >
        <Trash2 className="size-4" />
      </button>
      <Problem error={remove.error} />
      {asking && (
        <Confirm title={t("delete")} onYes={() => remove.mutate()} onClose={() => setAsking(false)}>
          {children}
        </Confirm>
      )}
    </>
  );
}
