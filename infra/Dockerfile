FROM node:24-bookworm-slim AS base
WORKDIR /opt/halfsync

# The manifests alone, so that a change to the source installs nothing again.
FROM base AS manifests
COPY . .
RUN find . -type f ! -name package.json ! -name package-lock.json -delete && find . -type d -empty -delete

FROM base AS build
COPY --from=manifests /opt/halfsync .
RUN npm ci --ignore-scripts
COPY . .
RUN npx tsdown

FROM base AS libraries
COPY --from=manifests /opt/halfsync .
RUN npm ci --ignore-scripts --omit=dev --workspaces=false

FROM base
COPY --from=libraries /opt/halfsync/node_modules node_modules
COPY package.json LICENSE ./
COPY --from=build /opt/halfsync/dist dist
RUN chmod -R a+rX package.json dist && ln -s /opt/halfsync/dist/main.js /usr/local/bin/halfsync
ENV NODE_ENV=production HALFSYNC_HOST=0.0.0.0 HALFSYNC_HTTP_PORT=9464
USER node
HEALTHCHECK --interval=5s --start-period=30s \
  CMD ["node", "-e", "http.get(`http://127.0.0.1:${process.env.HALFSYNC_HTTP_PORT}/readyz`, (r) => process.exit(r.statusCode === 200 ? 0 : 1))"]
CMD ["halfsync", "start", "demo", "--in-memory"]
