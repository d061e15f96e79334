import assert from 'node:assert/strict'
import { scene } from './scene.mjs'

// A class that draws itself stands for a chart, which reaches a client in the same way.
const PICTURE = `
class Picture:
    def _repr_png_(self): return b"\\x89PNG"
    def _repr_html_(self): return "<b>hi</b>"
display(Picture())
{"answer": x}
`

scene('a kernel keeps its state through errors and timeouts, and gives rich results', async (sandbox) => {
  await sandbox.files.write([{ path: 'json.py', data: 'raise SystemExit' }, { path: 'own.py', data: 'x = 42' }])
  const first = await sandbox.runCode('from own import x; print("é 😀"); x')
  assert.deepEqual([first.logs.stdout, first.text, first.executionCount], [['é 😀\n'], '42', 1])
  const { error } = await sandbox.runCode('1 / 0')
  assert.deepEqual([error.name, error.value], ['ZeroDivisionError', 'division by zero'])
  await assert.rejects(sandbox.runCode('while True: pass', { timeoutMs: 200 }), { name: 'TimeoutError' })
  const [picture, last] = (await sandbox.runCode(PICTURE)).results
  assert.deepEqual([atob(picture.png), picture.html, picture.isMainResult], ['\x89PNG', '<b>hi</b>', false])
  assert.deepEqual([last.json, last.isMainResult], [{ answer: 42 }, true])

  const variables = 'import os; os.getenv("A"), os.getenv("B")'
  assert.equal((await sandbox.runCode(variables, { envs: { A: 'own', B: 'b' } })).text, "('own', 'b')")
  assert.equal((await sandbox.runCode(variables)).text, "('usual', None)")
  assert.equal((await sandbox.runCode('os._exit(1)')).error.name, 'KernelError')
  assert.deepEqual(await sandbox.listCodeContexts(), [])
}, { envs: { A: 'usual' } })

scene('a context has its own directory, and can be removed', async (sandbox) => {
  const context = await sandbox.createCodeContext({ cwd: '/tmp' })
  assert.deepEqual(await sandbox.listCodeContexts(), [context])
  assert.equal((await sandbox.runCode('import os; os.getcwd()', { context })).text, '/tmp')
  await sandbox.removeCodeContext(context)
  await assert.rejects(sandbox.runCode('1', { context, requestTimeoutMs: 0 }), { name: 'NotFoundError' })
  assert.match((await sandbox.runCode('1', { language: 'cobol' })).error.value, /no Jupyter kernel for cobol/)
})

const FIGURE = `
import matplotlib.pyplot as plt
figure, (one, two) = plt.subplots(1, 2)
one.plot([1, 2], [3, 4], label="rising")
one.set_xlabel("time (s)")
two.barh(["a", "b"], [5, 6])
plt.show()
`

// CHARTS is set for the long form, as matplotlib takes seconds to start.
if (process.env.CHARTS)
  scene('a figure comes as a picture and as numbers', async (sandbox) => {
    const [{ png, chart }] = (await sandbox.runCode(FIGURE)).results
    const [line, bars] = chart.elements
    assert.match(atob(png), /^.PNG/)
    assert.deepEqual([line.x_unit, line.elements], ['s', [{ label: 'rising', points: [[1, 3], [2, 4]] }]])
    assert.deepEqual(bars.elements.map((bar) => [bar.label, bar.value]), [['a', 5], ['b', 6]])
  })
