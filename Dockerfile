FROM node:24-trixie-slim AS dependencies
WORKDIR /app
COPY . .
RUN npx -y pnpm@10.34.11 install --frozen-lockfile --prod

FROM node:24-trixie-slim
# pg_dump must be at least as new as every node, so it comes from the PostgreSQL project's own repository.
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates postgresql-common \
  && /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y \
  && apt-get install -y --no-install-recommends postgresql-client-18 \
  && rm -rf /var/lib/apt/lists/*
WORKDIR /app
COPY --from=dependencies /app .
RUN printf '#!/bin/sh\nexec node /app/apps/cli/src/main.ts "$@"\n' > /usr/local/bin/reshard \
  && chmod 755 /usr/local/bin/reshard
USER node
EXPOSE 7400
ENTRYPOINT ["reshard"]
CMD ["serve", "--host", "0.0.0.0", "--port", "7400"]
