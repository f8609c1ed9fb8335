import { useMutation } from "@tanstack/react-query";
import { Download } from "lucide-react";

import { download } from "../api/http";
import { Problem } from "./parts";

export interface File {
  label: string;
  path: string;
  name: string;
}

export function Downloads({ label, files }: { label: string; files: File[] }) {
  const save = useMutation({ mutationFn: ({ path, name }: File) => download(path, name) });
  return (
    <div role="group" aria-label={label} className="flex flex-wrap gap-2 print:hidden">
      {files.map((file) => (
        <button key={file.label} type="button" className="button" onClick={() => save.mutate(file)}>
          <Download className="size-4" />
          {file.label}
        </button>
      ))}
      <Problem error={save.error} />
    </div>
  );
}
