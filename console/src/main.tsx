import { QueryClientProvider } from "@tanstack/preact-query";
import { render } from "preact";
import { client } from "./api/queries.ts";
import { App } from "./frame/App.tsx";
import { restoreTheme } from "./frame/theme.ts";
import { resumeSession } from "./session/session.ts";

restoreTheme();
resumeSession();
render(
  <QueryClientProvider client={client}>
    <App />
  </QueryClientProvider>,
  document.body,
);
