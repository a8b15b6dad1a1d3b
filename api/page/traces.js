// Turns the columns of a series into lines. To uPlot, null is a gap and undefined is a step that the line passes over.

const NEIGHBOURS = 4;
const LATE = 1.5;
const STEP_HOLDS = 90_000; // A stepped score is stored when it changes, and once a minute besides.
const EXERCISE_HOLDS = 90_000; // It is inferred only from readings at most a minute apart.

/** One field's lines. A bucket that holds a measurement shows no estimate. */
export function trace(table, field, { factor = 1, stepped = false, longest, every }) {
  const column = (name) => table.ts.map((_, row) => (table[name]?.[row] == null ? null : table[name][row] * factor));
  const measured = column(stepped ? `${field}_max` : field);
  const estimated = column(`${field}_est`).map((value, row) => (measured[row] === null ? value : null));
  const reach = Math.max(longest, every);
  return {
    measured: joined(table.ts, measured, estimated, reach, stepped ? STEP_HOLDS : 0),
    min: column(`${field}_min`),
    max: column(`${field}_max`),
    estimated: joined(table.ts, estimated, measured, reach, 0),
    lo: column(`${field}_lo`),
    hi: column(`${field}_hi`),
  };
}

/**
 * Joins values that follow each other at the device's own spacing, however many empty buckets lie between. A longer
 * pause stays a gap, and so does one that `others` fill.
 */
function joined(ts, values, others, longest, shortest) {
  const rows = values.flatMap((value, row) => (value === null ? [] : row));
  const pauses = rows.slice(1).map((row, place) => ts[row] - ts[rows[place]]);
  const line = [...values];
  pauses.forEach((pause, place) => {
    const [first, last] = [rows[place] + 1, rows[place + 1]];
    if (first === last || pause > longest || others.slice(first, last).some((other) => other !== null)) return;
    const around = [...pauses.slice(Math.max(0, place - NEIGHBOURS), place), ...pauses.slice(place + 1, place + 1 + NEIGHBOURS)];
    const usual = around.sort((one, other) => one - other)[Math.floor(around.length / 2)];
    if (pause <= shortest || (around.length > 1 && pause <= LATE * usual)) line.fill(undefined, first, last);
  });
  return line;
}

/** The periods of inferred exercise, each as [from, to]. */
export function exercise(table, every) {
  const periods = [];
  for (const ts of table.ts.filter((_, row) => table.exercise[row])) {
    if (ts - periods.at(-1)?.[1] <= EXERCISE_HOLDS) periods.at(-1)[1] = ts + every;
    else periods.push([ts, ts + every]);
  }
  return periods;
}

/** The rows of each unbroken stretch of a line. */
export function stretches(line) {
  const found = [[]];
  line.forEach((value, row) => {
    if (value === null) found.push([]);
    else if (value !== undefined) found.at(-1).push(row);
  });
  return found.filter((rows) => rows.length);
}
