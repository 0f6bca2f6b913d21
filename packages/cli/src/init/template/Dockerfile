FROM node:24-bookworm-slim
WORKDIR /app
ENV NODE_ENV=production HALFSYNC_HOST=0.0.0.0 HALFSYNC_HTTP_PORT=9464 PATH=/app/node_modules/.bin:$PATH

COPY package*.json ./
COPY vendor vendor
RUN npm install --omit=dev --no-audit --no-fund && npm cache clean --force
COPY --chown=node . .

USER node
HEALTHCHECK --interval=5s --start-period=30s \
  CMD ["node", "-e", "http.get(`http://127.0.0.1:${process.env.HALFSYNC_HTTP_PORT}/readyz`, (r) => process.exit(r.statusCode === 200 ? 0 : 1))"]
CMD ["halfsync", "start", "app.ts"]
