# One image for every command. From the repository's root: docker build -f deploy/Dockerfile -t w2v-stream .

FROM python:3.11-slim AS build
WORKDIR /source
ENV UV_COMPILE_BYTECODE=1 VIRTUAL_ENV=/opt/w2v-stream
COPY constraints.txt pyproject.toml README.md LICENSE ./
RUN python -m pip install --constraint constraints.txt uv && python -m venv --without-pip /opt/w2v-stream
# The dependencies come first, so that a change of the source does not install them again.
RUN uv pip install --only-binary :all: --constraints constraints.txt --requirements pyproject.toml --extra confluent
COPY w2v_stream w2v_stream
RUN uv pip install --no-deps .

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --home-dir /data --create-home w2v
COPY --from=build /opt/w2v-stream /opt/w2v-stream
# Numba compiles for the processor that it finds, and reads no cache that it cannot write. So kernels are not built in.
ENV PATH=/opt/w2v-stream/bin:$PATH NUMBA_CACHE_DIR=/data/kernels W2V_FOLDER=/data/model W2V_LOG_FORMAT=json
USER 10001:10001
WORKDIR /data
VOLUME /data
ENTRYPOINT ["w2v-stream"]
