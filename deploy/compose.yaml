# One machine, with PostgreSQL and Redis. See docs/operating/production.md.
name: ringside

services:
  arena:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    # The roles share a container, because local model servers listen on its loopback.
    command: [serve, --host, 0.0.0.0, --web-processes, "2"]
    # Model servers are detached, so something has to reap them.
    init: true
    # Every other setting. Those under `environment` win over it.
    env_file: [from-shell.conf, {path: arena.env, required: false}]
    environment:
      RINGSIDE_DATABASE_URL: postgresql://ringside:${POSTGRES_PASSWORD:?Set it to letters and digits}@postgresql/ringside
      RINGSIDE_REDIS_URL: redis://redis:6379/0
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["arena:/data"]
    cap_drop: [ALL]
    stop_grace_period: 30s
    restart: unless-stopped
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      start_period: 1m
    depends_on:
      postgresql: {condition: service_healthy}
      redis: {condition: service_started}

  postgresql:
    image: postgres:18
    environment:
      POSTGRES_USER: ringside
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it to letters and digits}
    volumes: ["postgresql:/var/lib/postgresql"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, ringside]
      interval: 5s

  redis:
    image: redis:8
    # It holds only messages and rate limits, which the arena can lose.
    command: [redis-server, --save, ""]
    restart: unless-stopped

volumes:
  arena:
  postgresql:
