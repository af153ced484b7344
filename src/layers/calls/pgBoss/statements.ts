/**
 * What pg-boss has no method for. A call is a job in the queue `namespace/name`: `data` is the request and its policy,
 * and `output` how the last attempt ended. These read its table, so its version is pinned.
 */
import { WORKER_LOST } from "../../../domain/calls/outcome.js"

export const SCHEMA = "effission"

const JOBS = `${SCHEMA}.job_common`

const millis = (time: string): string => `floor(extract(epoch FROM ${time}) * 1000)::float8`

const STATE = `CASE state WHEN 'active' THEN 'running' WHEN 'completed' THEN 'succeeded' WHEN 'failed' THEN 'dead'
  ELSE 'queued' END`

/** pg-boss counts a retry when it takes a job that has `started_on`. Clearing that makes an attempt none. */
const ATTEMPTS = "retry_count + (started_on IS NOT NULL)::int"

/** pg-boss deletes only now and then. */
const KEPT = "(completed_on IS NULL OR completed_on + deletion_seconds * interval '1s' > now())"

/** When a heartbeat ends, pg-boss writes an output of its own, with `value`. */
const CAUSE = `CASE WHEN output -> 'value' IS NULL THEN output -> 'cause' ELSE '${JSON.stringify(WORKER_LOST)}' END`

const SUMMARY = `'id', id, 'queue', name, 'state', ${STATE}, 'attempts', ${ATTEMPTS}, 'source', data -> 'source',
  'queuedAt', ${millis("created_on")}, 'dueAt', CASE WHEN state < 'active' THEN ${millis("start_after")} END,
  'settledAt', ${millis("completed_on")}, 'cause', ${CAUSE}, 'deadReason', output -> 'deadReason'`

/** Takes the id, the namespace, the name and the state, each of which may be null. */
const MATCHING = `${KEPT} AND ($1::uuid IS NULL OR id = $1) AND ($2::text IS NULL OR split_part(name, '/', 1) = $2)
  AND ($3::text IS NULL OR split_part(name, '/', 2) = $3) AND ($4::text IS NULL OR ${STATE} = $4)`

export const statements = {
  hasFormat: `SELECT to_regclass('${SCHEMA}.format') IS NOT NULL AS found`,
  format: `SELECT version::text FROM ${SCHEMA}.format`,
  // One script is one transaction. The lock is for workers that start together.
  install: (format: string) => `
    SELECT pg_advisory_xact_lock(hashtext('effission install'));
    CREATE TABLE IF NOT EXISTS ${SCHEMA}.record (key text PRIMARY KEY, value text NOT NULL);
    CREATE INDEX IF NOT EXISTS call_id ON ${JOBS} (id);
    CREATE TABLE IF NOT EXISTS ${SCHEMA}.format AS SELECT ${format} AS version`,
  /** For the only owner of a database, whose running calls are those of a process that has ended. */
  recover: `UPDATE ${JOBS} SET state = 'retry', output = '${JSON.stringify({ cause: WORKER_LOST })}' WHERE state = 'active'`,
  vacuum: `VACUUM (ANALYZE) ${JOBS} (id, name, state, blocked, start_after), ${SCHEMA}.record, ${SCHEMA}.queue`,

  get: `SELECT json_strip_nulls(json_build_object(${SUMMARY}, 'response', output -> 'response')) AS call
    FROM ${JOBS} WHERE id = $1 AND ${KEPT}`,
  request: `SELECT data -> 'request' AS request FROM ${JOBS} WHERE id = $1 AND ${KEPT}`,
  list: `SELECT json_strip_nulls(json_build_object(${SUMMARY})) AS call
    FROM (SELECT * FROM ${JOBS} WHERE ${MATCHING} ORDER BY created_on DESC LIMIT $5) newest`,
  counts: `SELECT name AS queue, ${STATE} AS state, ${CAUSE} ->> 'reason' AS reason, min(${CAUSE} ->> 'message') AS message,
      count(*)::int AS count, ${millis("min(created_on)")} AS "queuedAt"
    FROM ${JOBS} WHERE state IN ('created', 'retry', 'active', 'failed') AND ${KEPT} GROUP BY 1, 2, 3`,
  unsettled: `SELECT count(*)::int AS count FROM ${JOBS} WHERE name = $1 AND state IN ('created', 'retry', 'active')`,
  earlier: `SELECT id FROM ${JOBS} WHERE name = $1 AND id = $2 UNION ALL
    SELECT id FROM ${JOBS} WHERE name = $1 AND COALESCE(singleton_key, '') = $3 AND state <= 'active' AND policy = 'exclusive'`,
  /** Calls of one transaction have one time, and would run in any order. */
  keepOrder: `UPDATE ${JOBS} SET created_on = created_on + array_position($1::uuid[], id) * interval '1 microsecond'
    WHERE id = ANY($1::uuid[])`,
  due: `SELECT queue.name AS queue, greatest(0, ceil(extract(epoch FROM min(first) - now()) * 1000))::float8 AS "inMs"
    FROM ${SCHEMA}.queue, unnest('{created,retry}'::${SCHEMA}.job_state[]) AS waiting(state), LATERAL (
      SELECT start_after AS first FROM ${JOBS} job
      WHERE job.name = queue.name AND job.state = waiting.state AND NOT blocked
        AND job.state IN ('created', 'retry', 'active', 'failed')
      ORDER BY start_after LIMIT 1
    ) earliest GROUP BY 1`,

  /** pg-boss's own settles a batch with one output, waits whole seconds, and counts every attempt. */
  settle: `UPDATE ${JOBS} job SET
      state = given.state,
      completed_on = CASE WHEN given.state <> 'retry' THEN now() END,
      start_after = CASE WHEN given.state = 'retry' THEN now() + "delayMs" * interval '1ms' ELSE start_after END,
      started_on = CASE WHEN attempted THEN started_on END,
      deletion_seconds = "keepSeconds",
      output = CASE WHEN attempted THEN given.output
        ELSE jsonb_strip_nulls(given.output || jsonb_build_object('response', job.output -> 'response')) END
    FROM json_to_recordset($1::text::json) AS given(
      id uuid, attempt int, state ${SCHEMA}.job_state, attempted bool, "delayMs" float8, "keepSeconds" int, output jsonb
    )
    WHERE job.id = ANY($2::uuid[]) AND job.id = given.id AND retry_count + 1 = attempt AND job.state::text = 'active'
    RETURNING job.id`,
  retry: `UPDATE ${JOBS} SET state = 'created', singleton_key = id::text, retry_count = 0, started_on = NULL,
      created_on = now(), start_after = now(), completed_on = NULL, output = NULL
    WHERE state = 'failed' AND ${MATCHING} RETURNING id, name AS queue, data -> 'source' AS source`,
  purge: `WITH purged AS (DELETE FROM ${JOBS} WHERE state <> 'active' AND ${MATCHING} RETURNING 1)
    SELECT count(*)::int AS count FROM purged`,

  records: `SELECT key, value FROM ${SCHEMA}.record WHERE starts_with(key, $1)`,
  lockRecord: "SELECT pg_advisory_xact_lock(hashtext('effission record'), hashtext($1))",
  record: `SELECT value FROM ${SCHEMA}.record WHERE key = $1`,
  putRecord: `INSERT INTO ${SCHEMA}.record VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET value = $2`,
  deleteRecord: `DELETE FROM ${SCHEMA}.record WHERE key = $1`
}
