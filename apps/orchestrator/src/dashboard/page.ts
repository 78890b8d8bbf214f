import type { FastifyInstance } from "fastify";

const TYPES = {
  "index.html": "text/html",
  "main.js": "text/javascript",
  "style.css": "text/css",
  "icon.svg": "image/svg+xml",
};

const POLICY = [
  ...["script", "style", "img", "connect"].map((kind) => `${kind}-src 'self'`),
  ...["default-src", "base-uri", "form-action", "frame-ancestors"].map((rule) => `${rule} 'none'`),
].join("; ");

const headers = {
  "content-security-policy": POLICY,
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-cache",
};

const open = { config: { public: true } };

/** These files are the same for every fleet, and so need no token. */
export function pageRoutes(api: FastifyInstance): void {
  // Relative, so that it also holds behind a proxy that adds a prefix.
  for (const path of ["/", "/dashboard"])
    api.get(path, open, (_request, reply) => reply.redirect("dashboard/"));

  for (const [name, type] of Object.entries(TYPES)) {
    const path = `/dashboard/${name === "index.html" ? "" : name}`;
    api.get(path, open, async (_request, reply) => {
      const { files } = await import("@reshard/dashboard");
      return reply
        .headers(headers)
        .type(`${type}; charset=utf-8`)
        .send(files[name as keyof typeof TYPES]);
    });
  }
}
