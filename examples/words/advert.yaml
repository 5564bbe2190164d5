type: object
properties:
  headline: {type: string, maxLength: 60, x-never-say: [best, amazing]}
  slogan: {type: string, x-must-say: sourdough}
required: [headline, slogan]
