import tailwindcss from "@tailwindcss/vite";
import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  base: "/admin/",
  plugins: [react(), tailwindcss()],
  build: {
    outDir: "../src/hemicycle/server/console_files",
    emptyOutDir: true,
    // The Content-Security-Policy admits no data: address.
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 700,
    license: { fileName: "LICENSES.md" },
  },
  server: { proxy: { "/admin/api": "http://127.0.0.1:8000" } },
});
