name: coldstart

services:
  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_DB: labelstudio
      POSTGRES_USER: labelstudio
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: [database:/var/lib/postgresql/data]
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, labelstudio]
      interval: 5s

  label-studio:
    image: heartexlabs/label-studio:1.23.2
    restart: unless-stopped
    command: [label-studio, start, --no-browser, --enable-legacy-api-token]
    depends_on:
      database: { condition: service_healthy }
    ports: ["127.0.0.1:8080:8080"]
    environment:
      DJANGO_DB: default
      POSTGRE_HOST: database
      POSTGRE_PORT: "5432"
      POSTGRE_NAME: labelstudio
      POSTGRE_USER: labelstudio
      POSTGRE_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      LABEL_STUDIO_USERNAME: ${ADMIN_EMAIL:?set it in .env}
      LABEL_STUDIO_PASSWORD: ${ADMIN_PASSWORD:?set it in .env}
      LABEL_STUDIO_USER_TOKEN: ${LABEL_STUDIO_API_KEY:?set it in .env}
      LABEL_STUDIO_DISABLE_SIGNUP_WITHOUT_LINK: "true"
      LABEL_STUDIO_COLLECT_ANALYTICS: "false"
      LABEL_STUDIO_LATEST_VERSION_CHECK: "false"
      LABEL_STUDIO_SENTRY_DSN: ""
      LABEL_STUDIO_FRONTEND_SENTRY_DSN: ""
      # Imports of pre-annotations then take time by their own size, not by the project's.
      fflag_fix_back_4620_memory_efficient_predictions_import_08012025_short: "true"
      # Label Studio has no list of allowed addresses, only of refused ones. This one refuses every
      # private address but the backend's, which is alone in the half of its subnet left open.
      LABEL_STUDIO_USE_DEFAULT_BANNED_SUBNETS: "false"
      LABEL_STUDIO_USER_ADDITIONAL_BANNED_SUBNETS: "0.0.0.0/8,10.0.0.0/8,100.64.0.0/10,127.0.0.0/8,\
        169.254.0.0/16,172.16.0.0/12,192.168.0.0/16,198.51.100.0/25,::/127,::ffff:0:0/96,\
        64:ff9b::/96,fc00::/7,fe80::/10"
    volumes: [label-studio:/label-studio/data]
    networks: [database, backend]

  backend:
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        TORCH: ${TORCH:-cpu}
    restart: unless-stopped
    init: true
    ports: ["127.0.0.1:9090:9090"]
    environment:
      LABEL_STUDIO_URL: http://label-studio:8080
      LABEL_STUDIO_PUBLIC_URL: http://localhost:8080
      LABEL_STUDIO_API_KEY: ${LABEL_STUDIO_API_KEY:?set it in .env}
      COLDSTART_PASSWORD: ${COLDSTART_PASSWORD:?set it in .env}
      # Label Studio makes no webhook for a host name without a dot.
      COLDSTART_URL: http://coldstart.internal:9090
    volumes: [backend:/data]
    networks:
      backend:
        aliases: [coldstart.internal]
        ipv4_address: 198.51.100.200

networks:
  database:
    internal: true
  backend:
    ipam:
      config:
        # A range reserved for documentation, so it collides with no real network.
        - { subnet: 198.51.100.0/24, ip_range: 198.51.100.0/25 }

volumes:
  database:
  label-studio:
  backend:
