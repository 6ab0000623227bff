FROM python:3.13-slim

# Hosted runners build this image in every job, so it has few layers, installs its two locks side by side, and
# compiles no bytecode. A published image is built once, and passes --build-arg BYTECODE=1.
ARG BYTECODE=
COPY . /opt/agent-eval-gate
RUN ls /opt/agent-eval-gate/requirements/run-*.txt | xargs -P 2 -n 1 \
      pip install --quiet --no-cache-dir --disable-pip-version-check --root-user-action=ignore \
      --require-hashes --no-deps --only-binary :all: --no-compile -r \
    && if [ -n "$BYTECODE" ]; then python -m compileall -q -j 0 -x '/tests?/' /opt/agent-eval-gate /usr/local/lib/python3.13; fi

# No shell, which would drop INPUT_ variables with hyphens, and no USER: the runner's files need root.
ENTRYPOINT ["python", "-I", "-u", "/opt/agent-eval-gate/entrypoint.py"]
