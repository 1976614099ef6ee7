// The reference server listens on every interface, and has no setting for that. Loaded before it,
// this makes it take a free port on loopback alone, and print that port.
const { Server } = require("node:net");
const listen = Server.prototype.listen;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => process.stdout.write(`${this.address().port}\n`));
};
console.log = () => {};
// It must not outlive a test that is killed.
process.stdin.on("end", () => process.exit()).resume();
