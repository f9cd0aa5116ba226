with:
  columns: [subject, body]
