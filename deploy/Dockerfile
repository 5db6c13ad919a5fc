# From the repository's root: docker build -f deploy/Dockerfile -t ringside .
FROM python:3.11-slim AS build
# A CUDA version, such as cu130, lets the transformers engine use a GPU.
ARG TORCH_BACKEND=cpu
RUN pip install --no-cache-dir uv && python -m venv /opt/ringside
COPY . /source
# The development pins include the production extra's. As constraints, they install nothing.
RUN uv pip install --python /opt/ringside/bin/python --no-cache --compile-bytecode \
    --torch-backend "$TORCH_BACKEND" --constraints /source/requirements-dev.txt "/source[production]"

FROM python:3.11-slim
RUN useradd --uid 10001 --home-dir /data --create-home ringside
COPY --from=build /opt/ringside /opt/ringside
ENV PATH=/opt/ringside/bin:$PATH RINGSIDE_HOME=/data RINGSIDE_LOG_FORMAT=json MALLOC_ARENA_MAX=1
USER 10001
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["ringside"]
CMD ["serve", "--host", "0.0.0.0"]
