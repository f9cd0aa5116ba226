with:
  tables: ['SHOP_\d+\.orders', 'a|crm\.lead']
  subject: '{source}.{schema}-{table}.{ row.region }.{op}s'
