// A stack's settings, parameters and resources.

import { useGet } from "../api/queries.ts";
import type { Details as StackDetails, GraphNode } from "../api/types.ts";
import { countedWithHolders } from "../format.ts";
import { type OfStack, ResourceLink } from "../stack/links.tsx";
import { lookOf } from "../status.ts";
import { Facts, Prose, Section, Status, When, Wrapping } from "../widgets/basics.tsx";
import { Loaded } from "../widgets/errors.tsx";
import { type Column, Listing, Table } from "../widgets/Listing.tsx";
import { Copyable } from "../widgets/values.tsx";

type Parameter = [string, StackDetails["parameters"][string]];
type Row = Pick<GraphNode, "address" | "type" | "status" | "physical_id">;

const PARAMETER_COLUMNS: Column<Parameter>[] = [
  { title: "Name", cell: ([name]) => <Wrapping text={name} /> },
  { title: "Value", cell: ([name, { value }]) => <Copyable what={name} value={value} /> },
  {
    title: "From",
    cell: ([, { origin }]) => (
      <span class="muted">
        <Wrapping text={origin} />
      </span>
    ),
  },
];

function resourceColumns({ stack }: OfStack): Column<Row>[] {
  return [
    {
      title: "Resource",
      sortBy: (row) => row.address,
      cell: (row) => <ResourceLink stack={stack} address={row.address} />,
    },
    {
      title: "Type",
      sortBy: (row) => row.type,
      cell: (row) => (
        <span class="muted">
          <Wrapping text={row.type} />
        </span>
      ),
    },
    { title: "Status", sortBy: (row) => lookOf(row).label, cell: (row) => <Status look={lookOf(row)} /> },
    {
      title: "Id",
      sortBy: (row) => row.physical_id ?? "",
      cell: (row) => row.physical_id && <Copyable what={`the id of ${row.address}`} value={row.physical_id} />,
    },
  ];
}

/** It lists what the graph draws, so that the two count alike. */
function Resources({ stack }: OfStack) {
  return (
    <Loaded from={useGet<{ nodes: GraphNode[] }>(["stacks", stack.name, "graph"])}>
      {({ nodes }) => {
        const holders = new Set(nodes.map((node) => node.parent));
        const resources = nodes.filter((node) => !holders.has(node.address));
        return (
          <Listing<Row>
            noun="resource"
            items={resources}
            keyOf={(row) => row.address}
            text={(row) => `${row.address} ${row.type} ${row.physical_id ?? ""}`}
            look={lookOf}
            columns={resourceColumns({ stack })}
            usualOrder="Resource"
            total={countedWithHolders(nodes, resources)}
          />
        );
      }}
    </Loaded>
  );
}

export function Details({ stack }: OfStack) {
  return (
    <Loaded from={useGet<{ stack: StackDetails }>(["stacks", stack.name])}>
      {({ stack: details }) => {
        const parameters = Object.entries(details.parameters);
        const oldCopies = details.resources.filter((each) => !each.current && !each.nested);
        return (
          <div class="sections">
            <div class="columns">
              <Section title="Stack">
                <div class="card padded">
                  <Facts
                    pairs={[
                      ["Description", details.description],
                      ["Id", <Copyable what="the stack's id" value={stack.id} />],
                      ["Reason", <Prose text={stack.reason} />],
                      ["Created", <When time={stack.created} />],
                      ["Updated", stack.updated && <When time={stack.updated} />],
                      ["Timeout", details.timeout_mins && `${details.timeout_mins} min`],
                      ["On failure", details.rollback ? "Rolls back" : "Stays as it is"],
                    ]}
                  />
                </div>
              </Section>
              {parameters.length > 0 && (
                <Section title="Parameters">
                  <Table items={parameters} columns={PARAMETER_COLUMNS} keyOf={([name]) => name} />
                </Section>
              )}
            </div>
            <Section title="Resources">
              <Resources stack={stack} />
            </Section>
            {oldCopies.length > 0 && (
              <Section title="Old copies that are not deleted yet">
                <Table<Row> items={oldCopies} columns={resourceColumns({ stack })} />
              </Section>
            )}
          </div>
        );
      }}
    </Loaded>
  );
}
