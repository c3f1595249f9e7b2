malkus_test(distill malkus_distill)
