// Two agents, a workflow and three scorers on Mastra's own server and storage. mastra.py starts it and supplies the model.
import { readFileSync } from 'node:fs'
import { Mastra } from '@mastra/core'
import { Agent } from '@mastra/core/agent'
import { createScorer, notScorable } from '@mastra/core/evals'
import { SimpleAuth } from '@mastra/core/server'
import { createTool } from '@mastra/core/tools'
import { createStep, createWorkflow } from '@mastra/core/workflows'
import { createNodeServer } from '@mastra/deployer/server'
import { LibSQLStore } from '@mastra/libsql'
import { z } from 'zod'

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

const refundAmount = createScorer({ id: 'Refund and amount', description: 'Abstains unless the answer names a refund' })
  .preprocess(({ run }) => (JSON.stringify(run.output).includes('refund') ? {} : notScorable('No refund was given.')))
  .generateScore(({ run }) => Number(JSON.stringify(run.output).includes(run.groundTruth)))

const refund = createTool({
  id: 'refund',
  description: 'Refunds an order',
  inputSchema: z.object({ order: z.number() }),
  execute: async () => 'The real tool ran.',
})

const schemas = { inputSchema: z.object({ order: z.number() }), outputSchema: z.object({ decision: z.string() }) }
const decide = async ({ inputData }) => ({ decision: `refund order ${inputData.order}` })
const triage = createWorkflow({ id: 'triage', ...schemas })
  .then(createStep({ id: 'decide', ...schemas, execute: decide }))
  .commit()

function agent(id, name) {
  return new Agent({
    id,
    name,
    instructions: ({ requestContext }) => requestContext.get('persona') ?? readFileSync('instructions.txt', 'utf8'),
    tools: { refund },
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
  workflows: { triage },
  scorers: { accuracy, rudeness, refundAmount },
  storage: new LibSQLStore({ id: 'storage', url: 'file:data.db' }),
  server,
})
await createNodeServer(mastra, { tools: {} })
