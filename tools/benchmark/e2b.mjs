// Does the work that each line of its input names through E2B's SDK, and prints the seconds.
import { createReadStream } from 'node:fs'
import { createRequire } from 'node:module'
import { createInterface } from 'node:readline'
import { Readable } from 'node:stream'

const { Sandbox } = createRequire(`${process.env.SNAPFS_BENCH_E2B}/`)('e2b')
let live

const work = {
  async create() {
    live = await Sandbox.create({ timeoutMs: 3_600_000 })
  },
  async cycle() {
    const sandbox = await Sandbox.create()
    await sandbox.commands.run('true')
    await sandbox.kill()
  },
  command: () => live.commands.run('true'),
  upload: (path) => live.files.write('large', Readable.toWeb(createReadStream(path, { highWaterMark: 1 << 20 }))),
  async download(size) {
    let left = Number(size)
    for await (const piece of await live.files.read('large', { format: 'stream' })) left -= piece.length
    if (left) throw new Error(`${left} bytes are missing`)
  },
  async crowd(count) {
    const patience = { timeoutMs: 600_000, requestTimeoutMs: 600_000 }
    await Promise.all(Array.from({ length: Number(count) }, async (_, i) => {
      const sandbox = await Sandbox.create(patience)
      await sandbox.commands.run('sleep 600', { ...patience, background: true })
      await sandbox.commands.run(`echo ${i} >own`, patience)
      const { stdout } = await sandbox.commands.run('cat own', patience)
      if (stdout !== `${i}\n`) throw new Error(`sandbox ${i} has ${stdout}`)
    }))
  },
}

for await (const line of createInterface({ input: process.stdin })) {
  const [name, argument] = JSON.parse(line)
  const began = performance.now()
  await work[name](argument)
  console.log((performance.now() - began) / 1000)
}
process.exit()
