module.exports = async () => ({ status: 200, body: "Hello from Node.js\n" })
