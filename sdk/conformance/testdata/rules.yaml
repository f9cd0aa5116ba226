with: { withhold: true, tables: 's\.user', hide: email }
