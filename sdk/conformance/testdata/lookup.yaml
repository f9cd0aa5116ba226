lookups:
  customer:
    columns: [name varchar(20), balance decimal(8)]
    rows:
      1,eu: [[Ann, 10]]
      4,us: [[Bo, null], [null, -4]]
