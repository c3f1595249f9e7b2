malkus_test(runtime malkus_runtime)
