// Loaded with `node --require`. promptfoo calls its vendor even with telemetry off, so every connection but one to
// loopback fails here, before its name is looked up.
const net = require("node:net");

const LOOPBACK = ["127.0.0.1", "::1", "localhost"];
const connect = net.Socket.prototype.connect;

net.Socket.prototype.connect = function (...given) {
  const [options] = Array.isArray(given[0]) ? given[0] : net._normalizeArgs(given);
  if (options.path || LOOPBACK.includes(options.host ?? "localhost")) {
    return connect.apply(this, given);
  }
  this.connecting = true;
  process.nextTick(() => this.destroy(new Error(`loopback only: refused ${options.host}`)));
  return this;
};
