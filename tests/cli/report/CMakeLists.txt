malkus_test(report malkus_cli)
