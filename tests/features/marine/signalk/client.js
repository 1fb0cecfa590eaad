// Subscribes with @signalk/client, feeds one value to the collector, and prints what comes back.
const net = require('node:net')
const { Client } = require('@signalk/client')

const [url, feedPort] = process.argv.slice(2)
const { hostname, port } = new URL(url)
const path = 'navigation.speedThroughWater'

async function main() {
  const client = new Client({
    hostname,
    port: Number(port),
    useTLS: false,
    reconnect: false,
    subscriptions: [{ context: 'vessels.self', subscribe: [{ path, policy: 'instant' }] }],
  })
  const delta = new Promise((resolve) => client.once('delta', resolve))
  await client.connect()
  const line = JSON.stringify({ updates: [{ values: [{ path, value: 3.5 }] }] })
  net.connect(Number(feedPort), hostname).end(`${line}\n`)

  const streamed = (await delta).updates[0].values[0].value
  const vessel = await (await client.API()).self()
  const fetched = vessel.navigation.speedThroughWater.value
  console.log(JSON.stringify({ self: client.self, streamed, fetched, mmsi: vessel.mmsi }))
  process.exit(0)
}

main()
