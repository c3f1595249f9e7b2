malkus_test(sweep malkus_sweep)
