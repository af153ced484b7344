module.exports = "api"
