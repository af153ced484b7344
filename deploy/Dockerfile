# The router, the executor and the fetcher. It holds the bundles that `npm ci` builds, and no node_modules:
#   npm ci && docker build -f deploy/Dockerfile -t effission .
ARG BASE=node:24-alpine
FROM $BASE
WORKDIR /app
COPY package.json ./
COPY dist/bin dist/bin
COPY dist/page dist/page
COPY dist/queue dist/queue
COPY dist/fetcher.mjs dist/build-fetcher.mjs dist/
COPY --chmod=755 deploy/init.sh /init
COPY --chmod=755 deploy/fetcher.sh /fetcher
RUN chmod 755 dist/bin/effission.js && ln -s /app/dist/bin/effission.js /usr/local/bin/effission
USER 10001:10001
ENTRYPOINT ["/init", "effission"]
