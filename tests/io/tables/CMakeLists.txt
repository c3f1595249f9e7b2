malkus_test(tables malkus_tables)
