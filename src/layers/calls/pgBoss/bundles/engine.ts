/** Built into `dist/queue/engine.mjs`, which is loaded only when a queue opens. */
export { Pool } from "pg"
export { PgBoss } from "pg-boss"
