# Build from the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.11.14-slim-bookworm AS base

FROM base AS build
RUN pip install --no-cache-dir uv==0.14.0
ENV UV_PROJECT_ENVIRONMENT=/opt/pulseward UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN uv sync --locked --all-extras --no-dev --no-install-project
COPY . .
# numba trusts its cache only while a source file's time is exactly the same, and an image keeps whole seconds.
RUN uv sync --locked --all-extras --no-dev --no-editable \
    && find /opt/pulseward/lib/*/site-packages/pulseward -name '*.py' -exec touch -d 2026-01-01 {} + \
    && python -m compileall -q /opt/pulseward/lib/*/site-packages/pulseward

FROM base
# LightGBM and XGBoost need OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home pulseward \
    && install -d -o pulseward -g pulseward -m 700 /data
COPY --from=build /opt/pulseward /opt/pulseward
COPY --chown=pulseward deploy/health_check.py /opt/health_check.py
ENV PATH=/opt/pulseward/bin:$PATH NUMBA_CACHE_DIR=/home/pulseward/compiled
USER 10001
WORKDIR /home/pulseward
# So that a container need not compile the engine while patients wait.
RUN pulseward prepare

ENV PULSEWARD_DATA_DIR=/data PULSEWARD_HTTP_HOST=0.0.0.0
VOLUME /data
EXPOSE 8000
# On a processor unlike the builder's it compiles again. The first check that passes ends the start period.
HEALTHCHECK --interval=15s --timeout=10s --start-period=15m CMD ["python", "/opt/health_check.py"]
ENTRYPOINT ["pulseward"]
CMD ["serve"]
