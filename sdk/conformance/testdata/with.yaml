with:
  Withhold: true
  text: " <\"\\/\n\t\b\x01\u2028书🙂 "
  numbers: [0, -9223372036854775807, 3]
  nested: { half: 0.5, tiny: 1.0e-30 }
