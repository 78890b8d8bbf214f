# The image installs the same tarball that npm users get.
FROM node:24-trixie-slim AS pack
WORKDIR /source
COPY . .
RUN npm pack --pack-destination /tmp

FROM node:24-trixie-slim
# pg_dump must be at least as new as every node, so it comes from the PostgreSQL project's own repository.
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates postgresql-common \
  && /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y \
  && apt-get install -y --no-install-recommends postgresql-client-18 \
  && rm -rf /var/lib/apt/lists/*
COPY --from=pack /tmp/reshard-*.tgz /tmp/reshard.tgz
RUN npm install --global --ignore-scripts /tmp/reshard.tgz && npm cache clean --force
USER node
WORKDIR /home/node
EXPOSE 7400
ENTRYPOINT ["reshard"]
CMD ["serve", "--host", "0.0.0.0", "--port", "7400"]
