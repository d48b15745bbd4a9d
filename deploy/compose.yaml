# docs/deployment.md has the three commands that start this.
name: tensorkiln

x-kiln: &kiln
  image: tensorkiln
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    KILN_DATABASE_URL: postgresql://kiln:${POSTGRES_PASSWORD:?set it to letters and digits}@postgres/kiln
    KILN_BLOB_URL: s3://kiln
    KILN_DRAIN_TIMEOUT: "60"
    AWS_ENDPOINT: http://s3:9000
    AWS_ALLOW_HTTP: "true"
    AWS_ACCESS_KEY_ID: kiln
    AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?set it to 8 or more characters}
  depends_on:
    postgres: {condition: service_healthy}
    s3: {condition: service_healthy}

services:
  api:
    <<: *kiln
    command: [serve, --workers, "0"]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')
      interval: 10s
      start_period: 30s

  worker:
    <<: *kiln
    command: [worker, --workers, "2"]
    stop_grace_period: 75s
    deploy:
      replicas: 2
      resources:
        limits: {pids: 2048}

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: kiln
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=kiln]
      interval: 2s
      retries: 30

  s3:
    image: ${S3_IMAGE:-minio/minio:RELEASE.2025-04-22T22-12-26Z}
    restart: unless-stopped
    # To MinIO, a folder at the top of its data is a bucket.
    entrypoint: [sh, -c, mkdir -p /data/kiln && exec minio server /data]
    environment:
      MINIO_ROOT_USER: kiln
      MINIO_ROOT_PASSWORD: ${S3_SECRET}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    volumes: ["s3:/data"]
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 2s
      retries: 30

volumes:
  postgres:
  s3:
