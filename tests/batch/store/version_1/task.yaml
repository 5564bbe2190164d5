version: 1
schema: guest, nights int, total float
prompt: Extract the booking.
verbatim: true
require:
  - check: .nights > 0
    message: A booking has at least one night.
