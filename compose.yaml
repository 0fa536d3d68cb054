# One server on PostgreSQL. docs/deploy.md has the steps.
name: crux-jev

services:
  server:
    build: .
    restart: unless-stopped
    depends_on:
      database:
        condition: service_healthy
    environment:
      # Only these two services are on the database's network, so it goes without TLS.
      CRUX_JEV_DATABASE_URL: postgres://crux:${DATABASE_PASSWORD:?see docs/deploy.md}@database/crux?sslmode=disable
      CRUX_JEV_POLICY: /etc/crux-jev/${POLICY:-starter.toml}
      CRUX_JEV_NOTIFY_URL: ${CRUX_JEV_NOTIFY_URL:-}
      CRUX_JEV_NOTIFY_SECRET: ${CRUX_JEV_NOTIFY_SECRET:-}
    command: [serve, --listen, "0.0.0.0:9620", --public-url, "${PUBLIC_URL:-http://localhost:9620}"]
    ports: ["127.0.0.1:9620:9620"]
    networks: [default, database]
    volumes:
      - keys:/var/lib/crux-jev
      # The folder, not the file, so that an edit that replaces the file is seen.
      - ${POLICY_FOLDER:-./policies}:/etc/crux-jev:ro
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # The server gives requests that are under way 20 seconds.
    stop_grace_period: 25s

  database:
    image: postgres:15-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: crux
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?see docs/deploy.md}
    networks: [database]
    volumes:
      - ledger:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because on its first start the image runs a temporary server on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=crux]
      interval: 2s
      retries: 30

networks:
  database:
    internal: true

volumes:
  keys:
  ledger:
