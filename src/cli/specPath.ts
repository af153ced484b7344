import * as Args from "@effect/cli/Args"

export const specPath = Args.text({ name: "path" }).pipe(
  Args.withDescription("A spec folder, its parent, or one function's file"),
  Args.withDefault(".")
)
