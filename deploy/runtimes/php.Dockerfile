#   docker build -f deploy/runtimes/php.Dockerfile -t effission-php .
ARG BASE=php:8.3-cli-alpine
FROM $BASE
RUN php -m | grep -qx pcntl || docker-php-ext-install pcntl
WORKDIR /app
COPY runtimes/php ./
COPY --chmod=755 deploy/init.sh /init
USER 10001:10001
ENTRYPOINT ["/init"]
CMD ["php", "/app/server.php"]
