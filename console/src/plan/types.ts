// The parts of a plan that its review shows.

import type { Changed, Diagnostic, Drifted, Rule } from "../api/types.ts";

export type Harm = "harmless" | "overriding" | "interrupting" | "destroys data";

export interface Step {
  address: string;
  type: string;
  action: string;
  certain: boolean;
  forgets: boolean;
  nested: boolean;
}

export interface Change extends Step {
  harm: Harm;
  holds_resources: boolean;
  reason: string | null;
  loses: string | null;
  disposable: boolean;
  metadata: boolean;
  deferred: string | null;
  notes: string[];
  batches: string[][];
  physical_id: string | null;
  after: string[];
  properties: (Changed & { replaces: boolean; certain: boolean; how: string | null; as_rules?: boolean })[];
  new_properties: Record<string, unknown>;
  security_rules: { added: Rule[]; removed: Rule[] };
}

export interface Quota {
  name: string;
  service: string;
  needed: number;
  free: number | null;
  limit: number | null;
  fits: boolean | null;
  certain: boolean;
}

export interface Plan {
  action: string;
  harm: Harm;
  has_changes: boolean;
  counts: Record<string, number>;
  interrupts: { action: string; user: string | null; began: string } | null;
  diagnostics: Diagnostic[];
  changes: Change[];
  parameters: (Changed & { stack: string; origin: string | null; old_origin: string | null })[];
  settings: Changed[];
  moves: { from: string; to: string; type: string }[];
  imports: { address: string; type: string; physical_id: string }[];
  irreversible: { address: string; property: string; value: unknown }[];
  left_out: Step[];
  drift: Drifted[] | null;
  outputs: string[];
  protection: { added: string[]; lifted: string[] };
  removed_members?: { address: string; indexes: (string | number)[] }[];
  not_compared?: string[];
  quota?: Quota[];
  quota_uncounted?: string[];
  not_checked?: { quota: string[]; dependents: string[] };
}

export interface Planned {
  plan: Plan;
  approval: { after: string | null };
  abandons: boolean;
}

/** The body of `/plans`. A null `request` deletes the stack. */
export interface Asked {
  name: string;
  request: object | null;
}
