# From the root of the package, or of a clone after "npm run build":
#   docker build -f deploy/docker/gateway.Dockerfile -t myrmex-gateway .
ARG NODE_VERSION=22

# The gateway's one native dependency. This stage has the compiler that it needs with Node.js 20.
FROM node:${NODE_VERSION}-bookworm AS addon
WORKDIR /addon
COPY node_modules/better-sqlite3 node_modules/better-sqlite3
COPY scripts/npm.mjs scripts/
COPY scripts/sqlite scripts/sqlite
RUN node scripts/sqlite/install.mjs

FROM node:${NODE_VERSION}-bookworm-slim
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates git tini \
  && rm -rf /var/lib/apt/lists/* \
  && install -d -o 1000 -g 1000 /var/lib/myrmex /var/lib/myrmex-tls \
  && ln -s /opt/myrmex/dist/myrmex.cjs /usr/local/bin/myrmex \
  && ln -s /opt/myrmex/dist/myrmex-gateway.cjs /usr/local/bin/myrmex-gateway
COPY --from=addon /addon/node_modules /opt/myrmex/node_modules
COPY dist /opt/myrmex/dist
COPY deploy/docker/start.sh /usr/local/bin/myrmex-start
USER 1000:1000
VOLUME /var/lib/myrmex
EXPOSE 8443
ENTRYPOINT ["tini", "-s", "--", "myrmex-start"]
CMD ["gateway"]
