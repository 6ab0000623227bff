FROM python:3.13-slim

# Hosted runners build this image in every job, so it has few layers, installs its two locks side by side, and
# compiles no bytecode. pip's garbage collector is off, as it spends a fifth of the time on the index's long pages.
# A published image is built once, and passes --build-arg BYTECODE=1.
ARG BYTECODE=
COPY . /opt/agent-eval-gate
RUN ls /opt/agent-eval-gate/requirements/run-*.txt | xargs -P 2 -n 1 \
      python -c 'import atexit, gc, runpy; gc.disable(); atexit.register(gc.freeze); runpy.run_module("pip", run_name="__main__")' \
      install --quiet --no-cache-dir --disable-pip-version-check --root-user-action=ignore \
      --require-hashes --no-deps --only-binary :all: --no-compile -r \
    && if [ -n "$BYTECODE" ]; then python -m compileall -q -j 0 -x '/tests?/' /opt/agent-eval-gate /usr/local/lib/python3.13; fi

# No shell, which would drop INPUT_ variables with hyphens, and no USER: the runner's files need root.
# -B, since bytecode that is written in a step's container is never read.
ENTRYPOINT ["python", "-I", "-B", "-u", "/opt/agent-eval-gate/entrypoint.py"]
