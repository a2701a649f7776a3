// Long lists. Their filter and order are in the page's address, so Back and a shared link restore them.

import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { amendAddress, queryValue } from "../address.ts";
import { byName, counted } from "../format.ts";
import { type Look, TONE_NAMES } from "../status.ts";

export const PAGE_SIZE = 200;

export interface Column<T> {
  title: string;
  cell: (item: T) => ComponentChildren;
  sortBy?: (item: T) => string | number;
  /** Shown in place of the title. */
  heading?: ComponentChildren;
}

interface TableProps<T> {
  items: T[];
  columns: Column<T>[];
  keyOf?: (item: T) => string;
  /** A column's title, after "-" to sort downward. */
  order?: string;
  onOrder?: (order: string) => void;
}

export function Table<T>({ items, columns, keyOf, order, onOrder }: TableProps<T>) {
  function heading({ title, heading, sortBy }: Column<T>) {
    const direction = order === title ? "ascending" : order === `-${title}` ? "descending" : undefined;
    const sort = () => onOrder!(direction === "ascending" ? `-${title}` : title);
    const content = sortBy && onOrder ? <button type="button" onClick={sort}>{title}</button> : heading ?? title;
    return <th key={title} scope="col" aria-sort={direction}>{content}</th>;
  }
  return (
    <div class="card scroll">
      <table>
        <thead>
          <tr>{columns.map(heading)}</tr>
        </thead>
        <tbody>
          {items.map((item, index) => (
            <tr key={keyOf?.(item) ?? index}>
              {columns.map(({ title, cell }) => <td key={title} data-title={title}>{cell(item)}</td>)}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function sorted<T>(items: T[], columns: Column<T>[], order: string): T[] {
  const sortBy = columns.find(({ title }) => title === order.replace(/^-/, ""))?.sortBy;
  if (!sortBy) return items;
  const keyed = items.map((item) => [sortBy(item), item] as const);
  keyed.sort(([a], [b]) => typeof a === "number" ? a - (b as number) : byName(a, b as string));
  // Reversing also reverses ties, which keeps events of the same second in order.
  return (order.startsWith("-") ? keyed.reverse() : keyed).map(([, item]) => item);
}

/** `/` moves the focus to the page's search field. */
addEventListener("keydown", (event) => {
  const search = document.querySelector<HTMLElement>("main input[type=search]");
  const isTyping = (event.target as Element).closest("input, textarea, select, .editor, dialog");
  if (event.key !== "/" || !search || isTyping) return;
  event.preventDefault();
  search.focus();
});

interface Props<T> {
  noun: string;
  items: T[];
  keyOf: (item: T) => string;
  /** What the filter searches. */
  text: (item: T) => string;
  /** If given, the list can be filtered by status. */
  look?: (item: T) => Look;
  /** The list is a table if it has `columns`, and otherwise a column of cards. */
  columns?: Column<T>[];
  card?: (item: T) => ComponentChildren;
  usualOrder?: string;
  tools?: ComponentChildren;
  /** What the whole list comes to, if that is not the number of its items. */
  total?: string;
}

export function Listing<T>({ noun, items, keyOf, text, look, columns, card, usualOrder = "", tools, total }: Props<T>) {
  const [most, setMost] = useState(PAGE_SIZE);
  const search = useRef<HTMLInputElement>(null);
  const [filter, tone, order] = [queryValue("filter"), queryValue("status"), queryValue("order") || usualOrder];
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);

  function fits(item: T): boolean {
    if (tone && look && look(item).tone !== tone) return false;
    const searched = words.length ? `${text(item)} ${look?.(item).label ?? ""}`.toLowerCase() : "";
    return words.every((word) => searched.includes(word));
  }

  const found = sorted(items.filter(fits), columns ?? [], order);
  const shown = found.slice(0, most);

  function showMore() {
    setMost(most + 5 * PAGE_SIZE);
    if (found.length <= most + 5 * PAGE_SIZE) search.current!.focus({ preventScroll: true });
  }

  return (
    <div class="listing">
      <div class="toolbar">
        <input
          type="search"
          ref={search}
          value={filter}
          placeholder={`Filter ${noun}s`}
          aria-label={`Filter ${noun}s`}
          onInput={(event) => amendAddress({ filter: event.currentTarget.value })}
        />
        {look && (
          <select
            aria-label="Status"
            value={tone}
            onChange={(event) => amendAddress({ status: event.currentTarget.value })}
          >
            <option value="">Any status</option>
            {Object.entries(TONE_NAMES).map(([value, name]) => <option key={value} value={value}>{name}</option>)}
          </select>
        )}
        {tools}
        <span class="muted count">
          {shown.length < items.length
            ? `${shown.length.toLocaleString("en")} of ${counted(items.length, noun)}`
            : total ?? counted(items.length, noun)}
        </span>
      </div>
      {!shown.length && <p class="card padded muted">No {noun} fits.</p>}
      {shown.length > 0 && (columns
        ? (
          <Table
            items={shown}
            columns={columns}
            keyOf={keyOf}
            order={order}
            onOrder={(order) => amendAddress({ order })}
          />
        )
        : <div class="cards">{shown.map((item) => <div key={keyOf(item)}>{card!(item)}</div>)}</div>)}
      {found.length > most && <button type="button" class="more" onClick={showMore}>Show more</button>}
    </div>
  );
}
