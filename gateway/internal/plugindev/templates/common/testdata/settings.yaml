with:
  column: email
