import { test } from 'node:test'
import { setTimeout } from 'node:timers/promises'
import { Sandbox } from '@e2b/code-interpreter'

for (const name of ['E2B_API_URL', 'E2B_SANDBOX_URL'])
  if (!process.env[name]) throw new Error(`${name} must name a server, or the SDKs would ask E2B's`)

/** A test with a sandbox of its own. */
export function scene(name, body, options) {
  test(name, { timeout: 100_000 }, async () => {
    const sandbox = await Sandbox.create(options)
    try {
      await body(sandbox)
    } finally {
      await sandbox.kill()
    }
  })
}

export async function until(condition) {
  const deadline = Date.now() + 60_000
  while (!(await condition())) {
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${condition}`)
    await setTimeout(10)
  }
}
