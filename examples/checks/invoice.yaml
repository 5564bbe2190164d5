schema: invoice
prompt: Extract the invoice.
require:
  - check: '([.items[].amount] | add) + (.tax // 0) - .total | fabs < 0.01'
    message: The items and the tax must add up to the total.
  - '.vendor as $name | $text | contains($name)'
