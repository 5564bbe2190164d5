type: object
properties:
  headline: {type: string, maxLength: 60, x-never-say: [best, amazing]}
  text: {type: string, description: one sentence, x-must-say: sourdough}
required: [headline, text]
