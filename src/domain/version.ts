/** That of package.json, which the compiled library cannot import. A test keeps the two equal. */
export const VERSION = "0.2.0"
