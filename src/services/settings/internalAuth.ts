import { type Settings, text } from "./Setting.js"

/** What `keysOf` in the domain's `hmac` takes. */
export const internalAuthSettings = {
  secret: {
    variable: "FISSION_INTERNAL_AUTH_SECRET",
    about: "Signs and checks calls between components. Without it they are neither signed nor checked",
    fallback: "",
    parser: text
  },
  oldSecret: {
    variable: "FISSION_INTERNAL_AUTH_SECRET_OLD",
    about: "A second secret that is accepted but not used for signing, while the secret is being changed",
    fallback: "",
    parser: text
  }
} satisfies Settings
