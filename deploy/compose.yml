# The whole system on one machine, fed by the simulator. See docs/deployment.md.
#   make deploy/.env && docker compose -f deploy/compose.yml up --build
name: w2v-stream

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  logging: {driver: local} # which rotates its files

x-w2v-stream: &w2v-stream
  <<: *service
  build: {context: .., dockerfile: deploy/Dockerfile}
  read_only: true
  tmpfs: [/tmp]
  depends_on:
    topics: {condition: service_completed_successfully}
    redis: {condition: service_started}

x-addresses: &addresses
  W2V_KAFKA_SERVERS: kafka:19092
  W2V_REDIS_URL: redis://:${STACK_REDIS_PASSWORD:?run make deploy/.env}@redis:6379
  no_proxy: 127.0.0.1 # for the health checks, where Docker passes on a proxy

x-healthcheck: &healthcheck {interval: 10s, timeout: 10s, start_period: 5m}

services:
  learner:
    <<: *w2v-stream
    command: [learn, --config, /etc/w2v-stream/config.toml]
    environment:
      <<: *addresses
      W2V_KAFKA_ITEMS_TOPIC: items
      W2V_LEARNER_METRICS_HOST: 0.0.0.0
      W2V_LEARNER_METRICS_PORT: 9108
    volumes:
      - ../services/learner/config.toml:/etc/w2v-stream/config.toml:ro
      - learner:/data
    stop_grace_period: 2m # for the last checkpoint
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9108/readyz')"]

  api:
    <<: *w2v-stream
    command: [serve, --config, /etc/w2v-stream/config.toml]
    environment:
      <<: *addresses
      W2V_API_HOST: 0.0.0.0
      W2V_API_PORT: 8000
      W2V_API_KEY: ${STACK_API_KEY:?run make deploy/.env}
      W2V_API_WRITE_KEY: ${STACK_WRITE_KEY:?run make deploy/.env}
    volumes:
      - ../services/api/config.toml:/etc/w2v-stream/config.toml:ro
      - api:/data
    ports: [127.0.0.1:8000:8000]
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]

  simulator:
    <<: *w2v-stream
    command: [simulate, --kafka, kafka:19092, --topic, events, --items-topic, items]

  kafka:
    <<: *service
    image: apache/kafka:4.1.1
    environment: # one node that is its own controller; given any of these, the image drops all its defaults
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:29093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: CONTROLLER://:29093,INSIDE://:19092,HOST://:9092
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,INSIDE:PLAINTEXT,HOST:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: [kafka:/var/lib/kafka/data]
    ports: [127.0.0.1:9092:9092]
    healthcheck:
      <<: *healthcheck
      test: [CMD, bash, -c, ": </dev/tcp/kafka/19092"]

  topics:
    <<: *service
    image: apache/kafka:4.1.1
    restart: "no"
    depends_on:
      kafka: {condition: service_healthy}
    entrypoint: [sh, -ec]
    command:
      - |
        create="/opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --create --if-not-exists"
        $$create --topic events --partitions 4 --config retention.bytes=1000000000 --config segment.bytes=100000000
        $$create --topic items --partitions 1 --config cleanup.policy=compact

  redis:
    <<: *service
    image: redis:8.2-alpine
    user: redis
    command: [redis-server, /etc/redis.conf]
    configs: [{source: redis, target: /etc/redis.conf}]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    secrets: [api_key]
    volumes:
      - ./prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../services/learner/alerts.yml:/etc/prometheus/learner-alerts.yml:ro
      - ../services/api/alerts.yml:/etc/prometheus/api-alerts.yml:ro
      - prometheus:/prometheus
    ports: [127.0.0.1:9090:9090]

  grafana:
    <<: *service
    image: grafana/grafana:12.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${STACK_GRAFANA_PASSWORD:?run make deploy/.env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/w2v-stream.json
      # Each of these would call another host.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PLUGIN_ADMIN_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_SNAPSHOTS_EXTERNAL_ENABLED: "false"
    volumes:
      - ./grafana/datasources.yml:/etc/grafana/provisioning/datasources/w2v-stream.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/w2v-stream.yml:ro
      - ./grafana/w2v-stream.json:/etc/grafana/dashboards/w2v-stream.json:ro
      - grafana:/var/lib/grafana
    ports: [127.0.0.1:3000:3000]

configs:
  redis: # in a file, so that the password is on no command line; Redis holds only what can be published again
    content: |
      requirepass ${STACK_REDIS_PASSWORD:?run make deploy/.env}
      save ""

secrets:
  api_key: {environment: STACK_API_KEY}

volumes: {api: {}, grafana: {}, kafka: {}, learner: {}, prometheus: {}}
