# From the repository's root: docker build -f deploy/Dockerfile -t tensorkiln .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY requirements requirements
RUN pip install --no-cache-dir --require-hashes -r requirements/uv.txt
COPY pyproject.toml README.md LICENSE ./
COPY migrations migrations
COPY service service
RUN uv venv /opt/kiln \
    && uv pip install --no-cache --compile-bytecode --python /opt/kiln \
       --constraint requirements/lock.txt ".[server]"

FROM python:3.11-slim-bookworm
# libseccomp confines the compilers, and objdump prints XLA's assembly.
RUN apt-get update \
    && apt-get install -y --no-install-recommends binutils libseccomp2 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home kiln \
    && install -d -m 700 -o kiln -g kiln /data
COPY --from=build /opt/kiln /opt/kiln
ENV PATH=/opt/kiln/bin:$PATH KILN_DATA_DIR=/data KILN_HOST=0.0.0.0 KILN_LOG_FORMAT=json
USER 10001
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["kiln"]
CMD ["serve"]
