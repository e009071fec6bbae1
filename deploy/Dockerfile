# From the repository's root: docker build -f deploy/Dockerfile --target serving -t palate .
ARG PYTHON=3.11

FROM python:${PYTHON}-bookworm AS serving-build
WORKDIR /source
COPY . .
RUN python -m venv /opt/palate \
    && /opt/palate/bin/pip install --no-cache-dir --constraint requirements.lock ".[cluster]"

FROM serving-build AS training-build
RUN /opt/palate/bin/pip install --no-cache-dir --constraint requirements.lock ".[cluster,train,ray]"

FROM python:${PYTHON}-slim-bookworm AS base
# A new volume takes its owner and its first content from the image.
RUN useradd --uid 10001 --create-home palate \
    && install -d -o palate -g palate -m 700 /data /shared /keys \
    && ln -s /etc/palate/palate.toml /data/palate.toml
ENV PATH=/opt/palate/bin:$PATH
WORKDIR /data
EXPOSE 50051 9464
HEALTHCHECK --interval=10s --timeout=5s --start-period=10m \
    CMD ["python", "-c", "import http.client as h, sys; c = h.HTTPConnection('127.0.0.1', 9464); c.request('GET', '/health'); sys.exit(c.getresponse().status != 200)"]
# Beyond loopback, the server does not start without API keys or mutual TLS.
CMD ["palate", "serve", "--data", "/data", "--listen", "0.0.0.0:50051", "--metrics", "0.0.0.0:9464"]

FROM base AS training
# TL2cgen compiles the trees that do not fit Palate's own scorer.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/*
COPY --from=training-build /opt/palate /opt/palate
ENV HF_HOME=/data/hub
USER 10001

FROM base AS serving
COPY --from=serving-build /opt/palate /opt/palate
USER 10001
