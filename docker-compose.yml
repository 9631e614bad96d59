# Postgres, the API and workers. Put POSTGRES_PASSWORD and PARTWISE_API_KEY in .env, then:
#
#     docker compose up --detach --scale worker=2

x-partwise: &partwise
  build: .
  restart: unless-stopped
  stop_grace_period: 60s # requests drain, and then the job in hand
  depends_on:
    db:
      condition: service_healthy
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-database: &database
  PARTWISE_DATABASE_URL: postgresql://partwise@db/partwise
  # Apart from the URL, so that any character may be in it.
  PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD to a long random text}

services:
  db:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: partwise
      POSTGRES_DB: partwise
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD to a long random text}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, partwise]
      interval: 2s
      retries: 30

  api:
    <<: *partwise
    command: [serve, --host, 0.0.0.0, --no-worker]
    environment:
      <<: *database
      PARTWISE_API_KEY: ${PARTWISE_API_KEY:?set PARTWISE_API_KEY to a long random text}
      PARTWISE_DETECT_KEY: ${PARTWISE_DETECT_KEY:-}
      PARTWISE_LABEL_STUDIO_KEY: ${PARTWISE_LABEL_STUDIO_KEY:-}
      PARTWISE_LABEL_STUDIO_URL: ${PARTWISE_LABEL_STUDIO_URL:-}
      PARTWISE_LABEL_STUDIO_TOKEN: ${PARTWISE_LABEL_STUDIO_TOKEN:-}
    ports:
      # Keys travel in the clear, so put a TLS proxy in front before opening this to a network.
      - ${PUBLISH_ADDRESS:-127.0.0.1}:8000:8000

  worker:
    <<: *partwise
    command: [worker]
    environment: *database
    healthcheck:
      disable: true # it has no port; the API's /metrics counts the live workers

volumes:
  database:
