malkus_test(data malkus_data)
