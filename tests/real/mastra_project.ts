// A project's src/mastra/index.ts, for `mastra build`. The test supplies the model and instructions.ts.
import { Mastra } from '@mastra/core'
import { Agent } from '@mastra/core/agent'
import { createScorer } from '@mastra/core/evals'
import { LibSQLStore } from '@mastra/libsql'
import { instructions } from './instructions'

const accuracy = createScorer({ id: 'accuracy', description: '1 for the expected answer' }).generateScore(({ run }) =>
  Number(JSON.stringify(run.output).includes(run.groundTruth)),
)

const support = new Agent({
  id: 'support-agent',
  name: 'Support',
  instructions,
  model: { id: 'scripted/shop', url: `${process.env.MODEL_URL}/v1`, apiKey: 'unused' },
})

export const mastra = new Mastra({
  agents: { support },
  scorers: { accuracy },
  storage: new LibSQLStore({ id: 'storage', url: ':memory:' }),
})
