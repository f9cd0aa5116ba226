# Not run: the project's tests have no container engine. A MySQL server to try Sluice on. From the root:
#   MYSQL_PASSWORD=... CONSUMER_PASSWORD=... docker compose -f gateway/packaging/compose.yaml up
name: sluice

services:
  mysql:
    image: mysql:8.4
    command: [--gtid-mode=ON, --enforce-gtid-consistency=ON]
    environment:
      MYSQL_ROOT_PASSWORD: ${MYSQL_PASSWORD:?}
    ports: ["127.0.0.1:3306:3306"]
    volumes: [mysql:/var/lib/mysql]
    healthcheck:
      test: [CMD, mysqladmin, ping, --host=127.0.0.1]
      interval: 2s
      retries: 60

  sluice:
    build: {context: ../.., dockerfile: gateway/packaging/Dockerfile}
    depends_on:
      mysql: {condition: service_healthy}
    environment:
      SLUICE_SOURCE: mysql://root:${MYSQL_PASSWORD:?}@mysql:3306
      SLUICE_NATS_LISTEN: 0.0.0.0:4222
      SLUICE_NATS_CONSUMER_USER: consumer
      SLUICE_NATS_CONSUMER_PASSWORD: ${CONSUMER_PASSWORD:?}
    ports: ["127.0.0.1:4222:4222", "127.0.0.1:8089:8089"]
    volumes: [sluice:/var/lib/sluice]
    restart: unless-stopped

volumes:
  mysql:
  sluice:
