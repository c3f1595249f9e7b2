malkus_test(gateway malkus_service)
