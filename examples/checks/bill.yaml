schema: 'net float, tax float, total float'
require:
  - check: '.net + .tax - .total | fabs < 0.005'
    message: Net and tax must add up to the total.
