# Two images, built from the repository's root: `service` (the default) and `pipeline`, which adds the audio libraries
# and also runs the detector.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS base
ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PYTHONUNBUFFERED=1
# A new volume takes its owner from the folder that it is mounted on. Hugging Face Spaces run as user 1000.
# The standard library comes without bytecode, and on a read-only root every start would compile it again.
RUN useradd --uid 1000 --create-home voiceenv \
    && install -d -o voiceenv -g voiceenv /data /cache /home/voiceenv/runs \
    && python3 -m compileall -q -x '/(tests?|site-packages)/' "$(python3 -c 'import os; print(os.path.dirname(os.__file__))')" \
    && python3 -m venv /opt/venv
WORKDIR /home/voiceenv

FROM base AS wheel
COPY . /src
RUN pip wheel --no-deps --wheel-dir /wheel /src && install -m 644 /src/deploy/fill_volume.py /wheel

FROM base AS pipeline
COPY requirements/pipeline.txt /opt/requirements.txt
RUN pip install --no-deps --only-binary :all: -r /opt/requirements.txt
COPY --from=wheel /wheel /opt/voiceenv
RUN pip install --no-deps /opt/voiceenv/*.whl
ENV XDG_CACHE_HOME=/cache NUMBA_CACHE_DIR=/cache/numba
USER 1000:1000
EXPOSE 50053
CMD ["python", "/opt/voiceenv/fill_volume.py", "/data"]

FROM base AS service
COPY requirements/base.txt /opt/requirements.txt
RUN pip install --no-deps --only-binary :all: -r /opt/requirements.txt
COPY --from=wheel /wheel /opt/voiceenv
RUN pip install --no-deps /opt/voiceenv/*.whl
USER 1000:1000
EXPOSE 7860 50051 50052
CMD ["voiceenv", "up", "--host", "0.0.0.0"]
