version: 1
name: Customer agents
platform: chatvia
min-pass-rate: 92.5
timeout: 15m
suites:
  - name: Support
    agent-id: 0123
    critical:
      - Case 1
  - name: Sales
    agent-id: 12e4
    min-pass-rate: 50
    quarantine: ["Case 3"]
