type: object
properties:
  departure: {type: string, format: date, formatMinimum: 2026-05-01, formatMaximum: 2026-05-31}
required: [departure]
