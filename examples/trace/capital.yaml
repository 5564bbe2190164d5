choices: [Canberra, Melbourne]
prompt: What is the capital of Australia?
trace: true
