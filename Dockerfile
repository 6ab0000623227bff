FROM python:3.13-slim

# Hosted runners build this image in every job, so it has few layers and does little:
# - Its two locks are installed side by side. pydantic-core has one to itself, as its page in the index is very long.
# - pip's garbage collector is off, which saves a fifth of the time.
# - PyGithub imports PyNaCl only to store secrets, so empty files stand in for it. requests, which sends nothing
#   here, does without charset-normalizer.
# - No bytecode is compiled. A published image is built once, and passes --build-arg BYTECODE=1.
ARG BYTECODE=
COPY . /opt/agent-eval-gate
RUN cd /opt/agent-eval-gate/requirements \
    && sed -i -E '/^(pynacl|cffi|charset-normalizer)==/,/[^\\]$/d' run-rest.txt \
    && ls run-*.txt | xargs -P 2 -n 1 \
      python -c 'import atexit, gc, runpy; gc.disable(); atexit.register(gc.freeze); runpy.run_module("pip", run_name="__main__")' \
      install --quiet --no-cache-dir --disable-pip-version-check --root-user-action=ignore \
      --require-hashes --no-deps --only-binary :all: --no-compile -r \
    && cd /usr/local/lib/python3.13 \
    && mkdir site-packages/nacl && touch site-packages/nacl/encoding.py site-packages/nacl/public.py \
    && if [ -n "$BYTECODE" ]; then python -m compileall -q -j 0 -x '/tests?/' /opt/agent-eval-gate "$PWD"; fi

# No shell, which would drop INPUT_ variables with hyphens, and no USER: the runner's files need root.
# -B, since bytecode that is written in a step's container is never read. -W, since requests misses charset-normalizer.
ENTRYPOINT ["python", "-I", "-B", "-u", "-W", "ignore:Unable to find acceptable character detection", "/opt/agent-eval-gate/entrypoint.py"]
