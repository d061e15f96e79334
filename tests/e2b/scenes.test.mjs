// What programs do with the SDKs. E2B_API_URL, E2B_SANDBOX_URL and E2B_API_KEY name the server.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import http from 'node:http'
import { describe, test } from 'node:test'
import { Sandbox } from 'e2b'
import WebSocket from 'ws'
import { scene, until } from './scene.mjs'

const bytes = (text) => new TextEncoder().encode(text)
const output = async (sandbox, ...words) => (await sandbox.commands.run(...words)).stdout
const ids = async (options) => (await Sandbox.list(options).nextItems()).map((one) => one.sandboxId)

describe('sandboxes', { concurrency: true }, () => {
  test('are listed in pages and by metadata', async () => {
    const metadata = { 'a key&=': 'é + 100%25' }
    const made = []
    for (let i = 0; i < 3; i++) made.unshift((await Sandbox.create({ metadata })).sandboxId)
    const pages = Sandbox.list({ query: { metadata }, limit: 2 })
    const listed = [await pages.nextItems(), await pages.nextItems()]
    assert.deepEqual(listed.map((page) => page.length), [2, 1])
    assert.deepEqual(listed.flat().map((one) => one.sandboxId), made)
    assert.deepEqual(listed[0][0].metadata, metadata)
    assert.equal(pages.hasNext, false)
    assert.deepEqual([await Sandbox.kill(made[0]), await Sandbox.kill(made[0])], [true, false])
    assert.deepEqual(await ids({ query: { metadata } }), made.slice(1))
    await assert.rejects(Sandbox.connect(made[0]), { name: 'SandboxNotFoundError' })
  })

  scene('end with their commands when their time is up', async (sandbox) => {
    const command = await sandbox.commands.run('sleep 600', { background: true })
    await sandbox.setTimeout(0)
    await assert.rejects(command.wait(), /killed or reached its end of life/)
    assert.equal(await sandbox.isRunning(), false)
  })

  scene('keep files through a pause, and refuse to lose memory unasked', async (sandbox) => {
    await sandbox.files.write('kept', 'yes')
    await sandbox.commands.run('sleep 600 >/dev/null 2>&1 &')
    await assert.rejects(sandbox.pause(), /not its memory/)
    assert.equal(await sandbox.pause({ keepMemory: false }), true)
    assert.equal(await sandbox.pause(), false)
    assert.ok((await ids({ query: { state: ['paused'] } })).includes(sandbox.sandboxId))
    assert.equal(await sandbox.isRunning(), false)
    const resumed = await Sandbox.connect(sandbox.sandboxId)
    assert.equal(await output(resumed, 'cat kept; pgrep -x sleep || echo " $V"'), 'yes given\n')
  }, { envs: { V: 'given' } })

  scene('fork, and come back from a snapshot', async (sandbox) => {
    await sandbox.files.write('state', 'first')
    const { snapshotId } = await sandbox.createSnapshot({ name: 'early' })
    await sandbox.files.write('state', 'second')
    const forks = await sandbox.fork({ count: 2 })
    await forks[0].files.write('state', 'third')
    const all = [await Sandbox.create('early'), sandbox, ...forks]
    const states = await Promise.all(all.map((one) => one.files.read('state')))
    assert.deepEqual(states, ['first', 'second', 'third', 'second'])
    assert.deepEqual(await sandbox.listSnapshots().nextItems(), [{ snapshotId, names: ['early'] }])
    assert.equal(await Sandbox.deleteSnapshot(snapshotId), true)
    await assert.rejects(Sandbox.create(snapshotId), /404/)
  })

  scene('measure their memory', async (sandbox) => {
    const hog = 'python3 -c "x = b\'x\' * 50_000_000; print(flush=True); input()"'
    await new Promise((onStdout) => sandbox.commands.run(hog, { background: true, stdin: true, onStdout }))
    const [{ memUsed, memTotal }] = await sandbox.getMetrics()
    assert.ok(50e6 < memUsed && memUsed < memTotal, `${memUsed}`)
  })
})

describe('commands', { concurrency: true }, () => {
  scene('give their streams, status, variables and directory', async (sandbox) => {
    const failing = sandbox.commands.run('echo "$A $PWD"; echo é >&2; exit 3', { envs: { A: 'a=b' }, cwd: '/tmp' })
    await assert.rejects(failing, { exitCode: 3, stdout: 'a=b /tmp\n', stderr: 'é\n' })
    assert.equal((await output(sandbox, 'yes | head -c 3000000')).length, 3e6)
    assert.equal(await output(sandbox, 'python -c "print(1)" >/workspace/a; cat workspace/a'), '1\n')
    await assert.rejects(output(sandbox, 'true', { cwd: '/none' }), { name: 'InvalidArgumentError' })
    await assert.rejects(output(sandbox, 'true', { user: 'eve' }), { name: 'AuthenticationError' })
  })

  scene('outlive their client, take input, and are found again', async (sandbox) => {
    const first = await sandbox.commands.run('cat; echo $$', { background: true, stdin: true })
    await first.disconnect()
    assert.deepEqual((await sandbox.commands.list()).map((one) => one.pid), [first.pid])
    const again = await sandbox.commands.connect(first.pid)
    await sandbox.commands.sendStdin(first.pid, 'x'.repeat(1e6))
    await sandbox.commands.closeStdin(first.pid)
    assert.equal((await again.wait()).stdout, `${'x'.repeat(1e6)}${first.pid}\n`)
  })

  scene('end at a signal or their timeout', async (sandbox) => {
    const command = await sandbox.commands.run('sleep 600', { background: true })
    assert.deepEqual([await command.kill(), await command.kill()], [true, false])
    await assert.rejects(command.wait(), { exitCode: -1, error: 'signal: killed' })
    await assert.rejects(output(sandbox, 'sleep 600', { timeoutMs: 200 }), { name: 'TimeoutError' })
    await until(async () => (await sandbox.commands.list()).length === 0)
  })

  scene('run on a terminal that can be resized', async (sandbox) => {
    let shown = ''
    const onData = (data) => (shown += Buffer.from(data))
    const shell = await sandbox.pty.create({ cols: 80, rows: 24, onData })
    await sandbox.pty.sendInput(shell.pid, bytes('stty size\n'))
    await until(() => shown.includes('24 80'))
    await sandbox.pty.resize(shell.pid, { cols: 100, rows: 30 })
    await sandbox.pty.sendInput(shell.pid, bytes('stty size; exit\n'))
    await shell.wait()
    assert.match(shown, /30 100/)
  })
})

describe('files', { concurrency: true }, () => {
  scene('arrive whole, however they are sent', async (sandbox) => {
    const data = Buffer.from(Array.from({ length: 300_000 }, (_, i) => (i * i) % 251))
    const odd = 'd/a "b" é%41\\n;.txt'
    const files = [{ path: 'empty', data: '' }, { path: odd, data }, { path: 'last', data: '\r\n--' }]
    const written = await sandbox.files.write(files)
    assert.deepEqual(written.map((one) => one.path), files.map((one) => `/home/user/${one.path}`))
    await sandbox.files.write('streamed', new Blob([data]).stream())
    await sandbox.files.write('zipped', data, { gzip: true, metadata: { Kind: 'x' } })
    for (const path of [odd, 'streamed', '~/zipped'])
      assert.ok(data.equals(await sandbox.files.read(path, { format: 'bytes' })), path)
    assert.deepEqual([await sandbox.files.read('empty'), await sandbox.files.read('last')], ['', '\r\n--'])
    assert.deepEqual((await sandbox.files.getInfo('zipped')).metadata, { kind: 'x' })
    assert.equal(await (await fetch(await sandbox.downloadUrl('last'))).text(), '\r\n--')
    const expired = await sandbox.downloadUrl('last', { useSignatureExpiration: -5 })
    assert.equal((await fetch(expired)).status, 401)
    assert.equal((await fetch((await sandbox.downloadUrl('last')).replace('last', 'empty'))).status, 401)
  })

  scene('are listed, moved and removed as a command sees them', async (sandbox) => {
    assert.deepEqual([await sandbox.files.makeDir('a/b'), await sandbox.files.makeDir('a/b')], [true, false])
    await output(sandbox, 'printf 123 >a/b/c; ln -s b/c a/link; mkfifo pipe')
    const listed = await sandbox.files.list('a', { depth: 2 })
    assert.deepEqual(listed.map((one) => `${one.name} ${one.type}`), ['b dir', 'c file', 'link file'])
    assert.equal(listed[2].symlinkTarget, '/home/user/a/b/c')
    const moved = await sandbox.files.rename('a/b/c', '/tmp/new/c')
    assert.deepEqual([moved.size, moved.permissions, moved.owner], [3, '-rw-r--r--', 'user'])
    await sandbox.files.remove('a')
    assert.equal(await sandbox.files.exists('a'), false)
    assert.match(await sandbox.files.read('/etc/passwd'), /^user:/m)
    await assert.rejects(sandbox.files.read('a'), { name: 'FileNotFoundError' })
    await assert.rejects(sandbox.files.read('pipe'), { name: 'InvalidArgumentError' })
    await assert.rejects(sandbox.files.write('/usr/x', 'x'.repeat(1e6)), /Read-only/)
  })

  scene('are watched, also in new directories', async (sandbox) => {
    const seen = new Set()
    const watch = await sandbox.files.watchDir('.', (event) => seen.add(`${event.type} ${event.name}`), { recursive: true })
    await output(sandbox, 'mkdir -p a/b; echo >a/b/c')
    await until(() => seen.has('create a/b/c'))
    await sandbox.files.write('a/b/c', 'new')
    await sandbox.files.remove('a/b/c')
    await until(() => seen.has('write a/b/c') && seen.has('remove a/b/c'))
    await watch.stop()
    await assert.rejects(sandbox.files.watchDir('none', () => {}), { name: 'FileNotFoundError' })
  })
})

// It echoes a request, and after an upgrade each short frame of a WebSocket.
const SERVER = String.raw`
import base64, hashlib, http.server, json
class Echo(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        text = json.dumps([self.path, dict(self.headers), body]).encode()
        self.wfile.write(b"HTTP/1.1 418 Tea\r\nTransfer-Encoding: chunked\r\nX-Own: 1\r\n\r\n")
        self.wfile.write(b"%x\r\n%s\r\n0\r\n\r\n" % (len(text), text))
    def do_GET(self):
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest())
        self.wfile.write(b"HTTP/1.1 101 \r\nUpgrade: websocket\r\nConnection: Upgrade\r\n")
        self.wfile.write(b"Sec-WebSocket-Accept: %s\r\n\r\n" % accept)
        while head := self.rfile.read(6):
            data = bytes(b ^ head[2 + i % 4] for i, b in enumerate(self.rfile.read(head[1] & 127)))
            self.wfile.write(bytes([head[0], len(data)]) + data)
server = http.server.ThreadingHTTPServer(("127.0.0.1", 8000), Echo)
print(flush=True)
server.serve_forever()
`

async function put(headers, body = '') {
  const request = http.request(`${process.env.E2B_SANDBOX_URL}/a%2Fb?c=%20`, { method: 'PUT', headers })
  const [reply] = await once(request.end(body), 'response')
  return { status: reply.statusCode, headers: reply.headers, body: JSON.parse(Buffer.concat(await reply.toArray())) }
}

describe('ports', () => {
  scene('carry HTTP and WebSockets for those who have their name or token', async (sandbox) => {
    await sandbox.files.write('server.py', SERVER)
    await new Promise((onStdout) => sandbox.commands.run('python3 server.py', { background: true, onStdout }))
    const host = sandbox.getHost(8000)
    const { status, headers, body } = await put({ host }, 'x'.repeat(1e6))
    assert.deepEqual([status, headers['x-own'], body[0], body[2].length], [418, '1', '/a%2Fb?c=%20', 1e6])

    const named = { 'E2b-Sandbox-Id': sandbox.sandboxId, 'E2b-Sandbox-Port': 8000 }
    const token = sandbox.envdAccessToken, key = process.env.E2B_API_KEY
    const seen = await put({ ...named, 'X-Access-Token': token, 'X-API-Key': key })
    assert.equal(seen.status, 418)
    assert.doesNotMatch(JSON.stringify(seen.body), new RegExp(`${token}|${key}`))

    for (const [given, expected] of [
      [named, 401],
      [{ host: `8000-${sandbox.sandboxId}.localhost` }, 401],
      [{ host: sandbox.getHost(49983) }, 401],
      [{ host: sandbox.getHost(8001) }, 502],
      [{ host, origin: 'http://localhost:3000' }, 403],
      [{ host, origin: `http://${sandbox.getHost(3000)}` }, 418],
    ])
      assert.equal((await put(given)).status, expected, JSON.stringify(given))

    const socket = new WebSocket(process.env.E2B_SANDBOX_URL.replace('http', 'ws'), { headers: { host } })
    await once(socket, 'open')
    for (const text of ['one', 'two']) {
      socket.send(text)
      assert.equal(`${await once(socket, 'message')}`, `${text},false`)
    }
    const closed = once(socket, 'close')
    await sandbox.kill()
    await closed
  })
})
