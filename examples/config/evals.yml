# yaml-language-server: $schema=https://raw.githubusercontent.com/OWNER/agent-eval-gate/main/schema/config.json
version: 1
name: Customer agents
platform: chatvia
min-pass-rate: 90
suites:
  - name: Support
    agent-id: a3f9c2e17b4d08
    critical: ["Refund*"]
  - name: Sales
    agent-id: c48d1f7e90b235
    min-pass-rate: 80
  - name: Phone line
    platform: vapi
    agent-id: 7c9e6679-7425-40de-944b-e07fc1f90ae7
    suite-id: 16fd2706-8baf-433b-82eb-8c7fada847da
