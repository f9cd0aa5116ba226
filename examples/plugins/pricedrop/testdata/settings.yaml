with:
  tables: 'shop\.book'
  percent: 20
