# What compose.yaml and compose.cluster.yaml both extend. It is not run by itself.
x-confined: &confined
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

services:
  proxy:
    <<: *confined
    build: proxy
    ports: ["${PROXY_PUBLISH:-127.0.0.1}:8088:8088"]
    environment:
      PROXY_TLS: ${PROXY_TLS:-off}
      PROXY_TRUSTED: ${PROXY_TRUSTED:-}
    volumes: ["./tls:/etc/caddy/tls:ro"]

  hemicycle:
    <<: *confined
    build: {context: .., dockerfile: deploy/Dockerfile}
    volumes:
      - home:/var/lib/hemicycle
      - cache:/var/cache/hemicycle
      - ./hemicycle.toml:/etc/hemicycle.toml:ro
      - ./trust:/etc/hemicycle-trust:ro
    environment:
      HEMICYCLE_CONFIG: /etc/hemicycle.toml
      # Each is passed on if .env sets it. Add the names that your models' api_key_env give.
      ANTHROPIC_API_KEY:
      ANTHROPIC_BASE_URL:
      AWS_ACCESS_KEY_ID:
      AWS_BEARER_TOKEN_BEDROCK:
      AWS_DEFAULT_REGION:
      AWS_ENDPOINT_URL_BEDROCK_RUNTIME:
      AWS_REGION:
      AWS_SECRET_ACCESS_KEY:
      AWS_SESSION_TOKEN:
      AZURE_OPENAI_API_KEY:
      AZURE_OPENAI_ENDPOINT:
      BRAVE_API_KEY:
      DEEPSEEK_API_KEY:
      DEEPSEEK_BASE_URL:
      GEMINI_API_KEY:
      GOOGLE_API_KEY:
      GOOGLE_CLOUD_LOCATION:
      GOOGLE_CLOUD_PROJECT:
      GOOGLE_GEMINI_BASE_URL:
      GOOGLE_VERTEX_BASE_URL:
      GROQ_API_KEY:
      GROQ_BASE_URL:
      LLMAAS_API_KEY:
      LLMAAS_API_URL:
      MISTRAL_API_KEY:
      MISTRAL_BASE_URL:
      OLLAMA_HOST:
      OMNIROUTE_API_KEY:
      OMNIROUTE_BASE_URL:
      OPENAI_API_KEY:
      OPENAI_API_VERSION:
      OPENAI_BASE_URL:
      OPENROUTER_API_KEY:
      OPENROUTER_BASE_URL:
      PISTE_CLIENT_ID:
      PISTE_CLIENT_SECRET:
      TAVILY_API_KEY:
      VERTEX_API_KEY:
      XAI_API_KEY:
      XAI_BASE_URL:
      # The way out. The services of the cluster are always reached directly.
      ALL_PROXY:
      HTTP_PROXY:
      HTTPS_PROXY:
      NO_PROXY: localhost,127.0.0.1,postgres,redis,s3,temporal${NO_PROXY:+,$NO_PROXY}
      # Files in ./trust, by name: a path of the host's would mean nothing in the container.
      SSL_CERT_FILE: ${CA_BUNDLE:+/etc/hemicycle-trust/}${CA_BUNDLE:-/etc/ssl/certs/ca-certificates.crt}
      GOOGLE_APPLICATION_CREDENTIALS: ${GOOGLE_KEY_FILE:+/etc/hemicycle-trust/$GOOGLE_KEY_FILE}

  server:
    extends: hemicycle
    # Calls in flight get some seconds to finish and be stored.
    stop_grace_period: 45s
    environment:
      HEMICYCLE_BOOTSTRAP_KEY: ${HEMICYCLE_BOOTSTRAP_KEY:?set it in deploy/.env}
      # Safe while a server's port is not published: the proxy overwrites X-Forwarded-For.
      FORWARDED_ALLOW_IPS: "*"
