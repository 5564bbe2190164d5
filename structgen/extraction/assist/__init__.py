"""Everything that moves an answer away from the model's own. `Task(assist=False)` turns it off.

`assistant` applies the steps, in this order:

1. `demonstration` shows a model with no examples a few answers under another schema.
2. `logit_bias` settles close calls inside a string in favour of the document.
3. `lists` holds each item to its own lines, and ends a list where the document does. Once it is
   written, `list_pruning` takes out totals and stray numbers.
4. `postprocessing` mends a number or a date that the grammar garbled.
5. `fields` asks for each optional field of the `plan` separately, and `presence` decides whether
   the document gives it. Where that cannot be done, `nulls` asks for every key.

A step rests on the schema, the document or the user's labels, and never on a word of one language.
"""
