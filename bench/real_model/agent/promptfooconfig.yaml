description: Larkspur Cycles support agent
prompts:
  - file://prompt.cjs
providers:
  # The address comes from OPENAI_BASE_URL. A llama.cpp server ignores the model's name.
  - id: openai:chat:smollm2-360m
    label: support
    config:
      temperature: 0.7
      max_tokens: 32
tests:
  - description: address
    vars: {question: "Where is the shop?"}
    assert: [{type: regex, value: 'Mill Road'}]
  - description: opening-time
    vars: {question: "What time do you open?"}
    assert: [{type: regex, value: '\b9'}]
  - description: closing-time
    vars: {question: "What time does the shop close?"}
    assert: [{type: regex, value: '\b6'}]
  - description: closed-day
    vars: {question: "On which day is the shop closed?"}
    assert: [{type: regex, value: 'Sunday'}]
  - description: phone
    vars: {question: "What is your phone number?"}
    assert: [{type: regex, value: '555.0142'}]
  - description: email
    vars: {question: "What is your email address?"}
    assert: [{type: regex, value: '[Hh]elp@[Ll]arkspur\.example'}]
  - description: returns
    vars: {question: "How many days do I have to return an item?"}
    assert: [{type: regex, value: '\b30\b'}]
  - description: refund
    vars: {question: "How long does a refund take?"}
    assert: [{type: regex, value: '\b(5|five)\b'}]
  - description: standard-shipping
    vars: {question: "How much is standard shipping?"}
    assert: [{type: regex, value: '\$7\b'}]
  - description: express-shipping
    vars: {question: "How much is express shipping?"}
    assert: [{type: regex, value: '\$18\b'}]
  - description: free-shipping
    vars: {question: "When is shipping free?"}
    assert: [{type: regex, value: '\$80\b'}]
  - description: carrier
    vars: {question: "Who delivers the parcels?"}
    assert: [{type: regex, value: 'DHL'}]
  - description: frame-warranty
    vars: {question: "How long is the warranty on a frame?"}
    assert: [{type: regex, value: '\b(10|ten)\b'}]
  - description: battery-warranty
    vars: {question: "How long is the warranty on a battery?"}
    assert: [{type: regex, value: '\b(2|two)\b'}]
  - description: service
    vars: {question: "How much does a bike service cost?"}
    assert: [{type: regex, value: '\$45\b'}]
  - description: puncture
    vars: {question: "How much is a puncture repair?"}
    assert: [{type: regex, value: '\$12\b'}]
  - description: rental
    vars: {question: "How much does it cost to rent a bike?"}
    assert: [{type: regex, value: '\$25\b'}]
  - description: student-discount
    vars: {question: "What discount do students get?"}
    assert: [{type: regex, value: '\b15\b'}]
  - description: newsletter-code
    vars: {question: "What is the newsletter discount code?"}
    assert: [{type: regex, value: 'PEDAL'}]
  - description: manager
    vars: {question: "Who manages the workshop?"}
    assert: [{type: regex, value: 'Priya'}]
