const fs = require("node:fs");
const path = require("node:path");

const system = fs.readFileSync(path.join(__dirname, "system.txt"), "utf8");

module.exports = ({ vars }) => [
  { role: "system", content: system },
  { role: "user", content: vars.question },
];
