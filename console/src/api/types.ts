// The parts of the server's replies that the pages read. The server's /openapi.json has them all.

export interface Session {
  user: string;
  user_id: string;
  project: Project;
  projects: Project[];
  may_change: boolean;
  draft_key: string;
}

export interface Project {
  id: string;
  name: string;
}

export interface SecondFactor {
  receipt: string;
  user_id: string;
}

export interface ErrorDetails {
  message: string;
  type?: string;
  diagnostics?: Diagnostic[];
  plan_again?: boolean;
  changed_by?: { user: string | null; action: string; time: string; revision: number | null };
}

export interface Position {
  file: string | null;
  line: number | null;
  column?: number | null;
  path?: string | null;
  text?: string | null;
}

export type Waiver = { ignore: string } | { unprotect: string };

export interface Diagnostic extends Position {
  severity: "error" | "warning";
  code: string;
  message: string;
  plain_hint: string | null;
  waiver: Waiver | null;
}

export interface Failure {
  action: string;
  kind: "failed" | "timed-out" | "cancelled";
  message: string;
  address: string;
  rollback: "IN_PROGRESS" | "COMPLETE" | "FAILED" | null;
}

export interface ListedStack {
  name: string;
  id: string;
  status: string;
  reason: string;
  created: string;
  updated: string | null;
  tags: string[];
  failure: Failure | null;
}

export interface Wait {
  what: string;
  since: string;
  until: string | null;
  hook: string | null;
}

export type StackAction = "stop" | "stop-and-roll-back" | "suspend" | "resume" | "check";

export interface Stack extends ListedStack {
  revision: number;
  operation: {
    id: string;
    action: string;
    user: string | null;
    began: string;
    deadline: string;
    is_done: boolean;
    is_stop: boolean;
  };
  waiting: (Wait & { address: string })[];
  waiting_total: number;
  actions: StackAction[];
  has_live_outputs: boolean;
}

export interface Output {
  value: unknown;
  description: unknown;
  error: string | null;
  pending?: boolean;
}

export interface ResourceState {
  address: string;
  type: string;
  status: string;
  reason: string;
  reason_kind: string;
  physical_id: string | null;
  nested: boolean;
}

export interface Details {
  description: string | null;
  timeout_mins: number | null;
  rollback: boolean;
  parameters: Record<string, { value: unknown; origin: string }>;
  resources: (ResourceState & { current: boolean })[];
  outputs: Record<string, Output>;
}

export interface GraphNode extends ResourceState {
  name: string;
  parent: string;
  group: boolean;
  needs: string[];
  waiting: Wait | null;
  unhealthy: boolean;
}

export interface StackEvent {
  id: string;
  time: string;
  address: string;
  of_stack: boolean;
  type: string;
  status: string;
  reason: string;
  reason_kind: string;
}

export interface Rule {
  text: string;
}

export interface Resource extends ResourceState {
  created: string | null;
  updated: string | null;
  external: boolean;
  unhealthy: boolean;
  is_replaceable: boolean;
  waiting: Wait | null;
  properties: Record<string, unknown>;
  defaulted: string[];
  security_rules: Rule[];
  metadata: Record<string, unknown> | null;
  place: Position | null;
  old_copies: { physical_id: string | null; status: string }[];
  events: StackEvent[];
}

export interface Drifted {
  address: string;
  type: string;
  physical_id: string | null;
  state: "changed" | "gone" | "broken" | "unknown";
  reason: string | null;
  properties: { name: string; recorded: unknown; actual: unknown; repairable: boolean; as_rules?: boolean }[];
  security_rules?: { added: Rule[]; removed: Rule[]; kept: Rule[] };
}

export interface Observation {
  name: string | null;
  addresses: { label: string; address: string }[];
  attributes: Record<string, unknown>;
  attributes_error: string | null;
  drift: Drifted | null;
  drift_checked: "properties" | "existence" | "no";
  drift_error: string | null;
}

export interface Doc {
  name: string;
  text: string;
}

export interface Sources {
  revision: number;
  template: Doc;
  environments: Doc[];
  files: Doc[];
  line_shifts: Record<string, [written: number, shown: number][]>;
  tags: string[];
  timeout_mins: number | null;
  rollback: boolean;
}

export interface Changed {
  name: string;
  old: unknown;
  new: unknown;
}
