# From the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.11.15-slim-bookworm

# The embedded models' runtime needs OpenMP.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*

COPY deploy/requirements.lock LICENSE /usr/share/hemicycle/
RUN pip install --no-cache-dir --require-hashes -r /usr/share/hemicycle/requirements.lock

# Copied and not built, since building a wheel would fetch tools that the lock does not hold.
COPY src/hemicycle /usr/local/lib/python3.11/site-packages/hemicycle
RUN chmod -R a+rX /usr/local/lib/python3.11/site-packages/hemicycle \
    && python -m compileall -q /usr/local/lib/python3.11/site-packages/hemicycle \
    && printf '#!/bin/sh\nexec python -P -m hemicycle "$@"\n' > /usr/local/bin/hemicycle \
    && chmod 755 /usr/local/bin/hemicycle \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /tmp hemicycle \
    && install -d -m 700 -o hemicycle -g hemicycle /var/lib/hemicycle /var/cache/hemicycle

ENV HEMICYCLE_HOME=/var/lib/hemicycle HEMICYCLE_CACHE=/var/cache/hemicycle PYTHONUNBUFFERED=1
USER 10001
WORKDIR /var/lib/hemicycle
EXPOSE 8000

# Not urllib, which would send the request to any proxy that the environment names.
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["python", "-I", "-c", \
    "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health'); assert c.getresponse().status == 200"]

CMD ["hemicycle", "serve", "--host", "0.0.0.0"]
