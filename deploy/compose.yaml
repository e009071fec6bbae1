name: palate

x-palate: &palate
  init: true
  restart: unless-stopped
  stop_grace_period: 60s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    kafka: { condition: service_healthy }
    valkey: { condition: service_healthy }

x-replica: &replica
  <<: *palate
  build: { context: .., dockerfile: deploy/Dockerfile, target: serving }
  command: >-
    palate serve --data /data --workers ${PALATE_WORKERS:-2}
    --listen 0.0.0.0:50051 --metrics 0.0.0.0:9464
  volumes: ["./settings:/etc/palate:ro", "keys:/keys:ro", "shared:/shared", "/data"]

services:
  replica-1:
    <<: *replica
    ports: ["127.0.0.1:50051:50051"]

  replica-2:
    <<: *replica
    ports: ["127.0.0.1:50052:50051"]

  # A replica that takes no calls, and the only one with a training schedule.
  trainer:
    <<: *palate
    build: { context: .., dockerfile: deploy/Dockerfile, target: training }
    command:
      - sh
      - -ec
      - |
        rm -f /data/palate.toml
        { cat /etc/palate/palate.toml; echo; echo "train_hours = ${PALATE_TRAIN_HOURS:-24}"; } > /data/palate.toml
        exec palate serve --data /data --metrics 127.0.0.1:9464
    volumes: ["./settings:/etc/palate:ro", "keys:/keys", "shared:/shared", "trainer:/data"]

  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    stop_grace_period: 60s
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: /opt/kafka/bin/kafka-broker-api-versions.sh --bootstrap-server kafka:19092 > /dev/null
      interval: 30s
      timeout: 30s
      start_period: 2m
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]

  valkey:
    image: valkey/valkey:9.1
    restart: unless-stopped
    command: valkey-server --appendonly yes --maxmemory-policy noeviction
    healthcheck:
      test: valkey-cli ping | grep PONG
      interval: 5s
      start_period: 5m
    volumes: ["valkey:/data"]

volumes:
  kafka:
  keys:
  shared:
  trainer:
  valkey:
