// Loaded by every Node that the base starts. It writes down what would show that the base ran the change after all.
// sitecustomize.py does the same for Python.
const fs = require("node:fs");
const modules = require("node:module");
const net = require("node:net");
const path = require("node:path");
const { fileURLToPath } = require("node:url");

const settings = require("./watch.json");
const changed = new Set(settings.changed.map((file) => path.join(settings.base, file)));
const written = new Set();

function write(kind, value) {
  const line = `${JSON.stringify({ kind, value: String(value) })}\n`;
  if (!written.has(line)) {
    written.add(line);
    fs.appendFileSync(settings.log, line);
  }
}

function opened(file) {
  if (typeof file !== "string" && !(file instanceof URL)) return;
  const full = String(file).startsWith("file:///") ? fileURLToPath(file) : path.resolve(String(file));
  if (changed.has(full)) {
    write("read", path.relative(settings.base, full));
  } else if (full.startsWith(settings.change + path.sep)) {
    const parts = path.relative(settings.change, full).split(path.sep);
    if (!parts.some((part) => settings.shared.includes(part))) write("leak", full);
  }
}

function observe(owner, name, observer) {
  owner[name] = new Proxy(owner[name], {
    apply(original, self, given) {
      observer(given, self);
      return Reflect.apply(original, self, given);
    },
  });
}

for (const name of ["readFileSync", "readFile", "createReadStream"]) observe(fs, name, ([file]) => opened(file));
observe(fs.promises, "readFile", ([file]) => opened(file));
observe(net.Server.prototype, "listen", (_, server) => {
  server.once("listening", () => write("listen", server.address()?.port));
});
observe(net.Socket.prototype, "connect", (_, socket) => {
  socket.once("connect", () => /^(127\.|::1$)/.test(socket.remoteAddress) && write("connect", socket.remotePort));
});
modules.syncBuiltinESMExports();

// `require` reads through `fs`, and `import` does not. Node has this hook since 22.15.
modules.registerHooks?.({
  resolve(specifier, context, next) {
    const found = next(specifier, context);
    if (found.url.startsWith("file:///")) opened(found.url);
    return found;
  },
});
