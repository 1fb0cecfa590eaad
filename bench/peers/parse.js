// Parses a log with Signal K's parser, and prints the CPU seconds and the peak megabytes.
const fs = require('node:fs')
const Parser = require('@signalk/nmea0183-signalk')

const parser = new Parser()
const before = process.cpuUsage()
let deltas = 0
for (const line of fs.readFileSync(process.argv[2], 'latin1').split(/\r?\n/)) {
  try {
    if (parser.parse(line)) deltas += 1
  } catch {
    // A bad line costs that line.
  }
}
const { user, system } = process.cpuUsage(before)
if (!deltas) throw new Error('nothing was parsed')
console.log(`${(user + system) / 1e6} ${(process.resourceUsage().maxRSS * 1024) / 1e6}`)
