// Two agents and two scorers on Mastra's own server and storage. mastra.py starts it and supplies the model.
import { readFileSync } from 'node:fs'
import { Mastra } from '@mastra/core'
import { Agent } from '@mastra/core/agent'
import { createScorer } from '@mastra/core/evals'
import { SimpleAuth } from '@mastra/core/server'
import { createNodeServer } from '@mastra/deployer/server'
import { LibSQLStore } from '@mastra/libsql'

const settings = JSON.parse(process.env.APP_SETTINGS)

// The test holds the other end of standard input, so the server ends even if the test is killed.
process.stdin.on('end', () => process.exit()).resume()

function textOf(messages) {
  let text = ''
  for (const message of messages) {
    for (const part of message.content.parts) {
      if (part.type === 'text') text += part.text
    }
  }
  return text
}

async function consultJudge(scorer, run) {
  const question = textOf(run.input.inputMessages)
  const response = await fetch(`${settings.modelUrl}/judge`, {
    method: 'POST',
    body: JSON.stringify({ scorer, question }),
  })
  const { down } = await response.json()
  if (down) throw new Error(`The judge of ${scorer} did not answer.`)
}

function scorer(id, name, description, grade) {
  return createScorer({ id, name, description })
    .generateScore(async ({ run }) => {
      await consultJudge(id, run)
      return grade(textOf(run.output), run.groundTruth).score
    })
    .generateReason(({ run }) => grade(textOf(run.output), run.groundTruth).reason)
}

const accuracy = scorer('accuracy', 'Accuracy', 'Higher is better: 1 for the expected answer', (answer, expected) => {
  if (answer === expected) return { score: 1, reason: 'The answer is right.' }
  return { score: 0, reason: `The answer should be: ${expected}` }
})

const rudeness = scorer('rudeness', 'Rudeness', 'Lower is better: 0.25 for each "!", up to 1', answer => {
  const marks = answer.split('!').length - 1
  return { score: Math.min(1, marks / 4), reason: `Exclamation marks: ${marks}.` }
})

function agent(id, name) {
  return new Agent({
    id,
    name,
    instructions: () => readFileSync('instructions.txt', 'utf8'),
    model: { id: 'scripted/shop', url: `${settings.modelUrl}/v1`, apiKey: 'unused' },
  })
}

const server = { host: settings.host, port: settings.port, apiPrefix: settings.prefix }
if (settings.key) {
  server.auth = new SimpleAuth({ tokens: { [settings.key]: { id: 'gate', name: 'Gate' } } })
}

const mastra = new Mastra({
  agents: {
    [settings.agentKey]: agent(settings.agentId, 'Shop assistant'),
    other: agent(settings.otherAgentId, 'Returns desk'),
  },
  scorers: { accuracy, rudeness },
  storage: new LibSQLStore({ id: 'storage', url: 'file:data.db' }),
  server,
})
await createNodeServer(mastra, { tools: {} })
