// The conformance suite listens on every interface, and reads its port straight after `listen`.
// Loaded before it, this confines it to loopback. Naming a host to `listen` would bind only after a
// lookup, too late for that read, so the address is put in one step further down.
const { Server } = require("node:net");
const bind = Server.prototype._listen2;
if (typeof bind !== "function") throw new Error("this Node cannot be confined to loopback");
Server.prototype._listen2 = function (_address, port, _family, ...rest) {
  bind.call(this, "127.0.0.1", port, 4, ...rest);
  if (this.address()?.address !== "127.0.0.1") throw new Error("a server is not on loopback");
};
