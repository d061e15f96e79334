// Each function is true about half of the time. Usage: chance.js FUNCTION
const crypto = require("crypto");

const checks = {
    random() {
        const value = Math.random();
        return [value < 0.5, value];
    },
    crypto() {
        const bytes = crypto.randomBytes(8);
        return [bytes[0] < 128, bytes.toString("hex"), crypto.randomUUID()];
    },
    date() {
        const now = new Date();
        return [now.getMilliseconds() % 2 === 0, now.toISOString()];
    },
    async timers() {
        const began = Date.now();
        const after = (name, delay) => new Promise((done) => setTimeout(done, delay, name));
        const delay = Math.random() < 0.5 ? 5 : 60;
        const winner = await Promise.race([after("reply", delay), after("timeout", 30)]);
        return [winner === "reply", winner, Date.now() - began];
    },
};

Promise.resolve(checks[process.argv[2]]()).then(([passed, ...details]) => {
    console.log(...details);
    process.exitCode = passed ? 0 : 1;
});
