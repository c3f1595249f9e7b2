malkus_test(identify malkus_identify)
