#   docker build -f deploy/runtimes/python.Dockerfile -t effission-python .
ARG BASE=python:3.13-alpine
FROM $BASE
RUN python3 -c "import flask" 2>/dev/null || pip install --no-cache-dir "flask>=3.1,<4"
WORKDIR /app
COPY runtimes/python ./
# The official images ship no bytecode, and a pod's user cannot write any.
RUN python3 -m compileall -q . && python3 -c "import flask, effission_runtime.main"
COPY --chmod=755 deploy/init.sh /init
USER 10001:10001
ENTRYPOINT ["/init"]
CMD ["python3", "/app/server.py"]
