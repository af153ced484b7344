# The router, the executor and the fetcher. It holds the bundles that `npm ci` builds, and no node_modules:
#   npm ci && docker build -f deploy/Dockerfile -t effission .
ARG BASE=node:22-alpine
FROM $BASE
COPY dist/bin /app/bin
COPY dist/page /app/dist/page
COPY dist/fetcher.mjs package.json /app/
COPY --chmod=755 deploy/fetcher.sh /fetcher
RUN chmod 755 /app/bin/effission.js && ln -s /app/bin/effission.js /usr/local/bin/effission
USER 10001:10001
ENTRYPOINT ["effission"]
