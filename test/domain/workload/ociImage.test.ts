import * as Either from "effect/Either"
import { expect, it } from "vitest"
import { ociImageOf } from "../../../src/domain/workload/ociImage.js"

const digest = `sha256:${"a".repeat(64)}`
const read = (image, more = {}) => Either.merge(ociImageOf({ image, digest: "", subPath: "", ...more }))

it.each([
  ["code", { registry: "registry-1.docker.io", repository: "library/code", tag: "latest", digest: undefined }],
  ["docker.io/team/code:v1.2", { registry: "registry-1.docker.io", repository: "team/code", tag: "v1.2" }],
  ["localhost/a", { registry: "localhost", repository: "a" }],
  ["[::1]:5000/a", { registry: "[::1]:5000", repository: "a", tag: "latest" }],
  [`Reg.example:5000/a/b__c-d:1@${digest}`, { registry: "reg.example:5000", repository: "a/b__c-d", tag: "1", digest }]
])("reads the image %s", (image, expected) => expect(read(image)).toMatchObject(expected))

it.each([
  ["", {}, "is not like"],
  ["https://reg.example/a", {}, "is not like"],
  ["reg.example/a/../b", {}, "is not like"],
  ["reg.example/a?b", {}, "is not like"],
  ["reg.example:99999/a", {}, "is not like"],
  ["reg.example/a@md5:0", {}, "must be sha256:"],
  [`reg.example/a@${digest}`, { digest: digest.replace(/a$/, "b") }, "different digests"],
  ["reg.example/a", { subPath: "a/../.." }, "leads out of the image"]
])("refuses %j with %j", (image, more, cause) => expect(read(image, more)).toContain(cause))
